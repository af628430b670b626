/* A program with no Python in it, which loads a delegate as NNStreamer and benchmark_model do.
 *
 *     host DELEGATE MODEL INPUT OUTPUT [KEY VALUE]...
 *
 * Several times over, it makes a delegate, and two threads run the model with it, first on twice the batch. */

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/lite/c/c_api.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

enum { ROUNDS = 2, THREADS = 2, MOST_OPTIONS = 8 };

static TfLiteModel *model;
static TfLiteDelegate *delegate;
static char **paths;
static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;

static void report(const char *error) { fprintf(stderr, "reported: %s\n", error); }

static void resize(TfLiteInterpreter *interpreter, int batch) {
    TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 0);
    int dims[8] = {batch};
    for (int i = 1; i < TfLiteTensorNumDims(input); i++) dims[i] = TfLiteTensorDim(input, i);
    CHECK(TfLiteInterpreterResizeInputTensor(interpreter, 0, dims, TfLiteTensorNumDims(input)) == kTfLiteOk);
    CHECK(TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteOk);
}

static void *run(void *unused) {
    (void)unused;
    TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
    TfLiteInterpreterOptionsAddDelegate(options, delegate);
    TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, options);
    TfLiteInterpreterOptionsDelete(options);
    CHECK(interpreter);
    resize(interpreter, 2);
    TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 0);
    memset(TfLiteTensorData(input), 0, TfLiteTensorByteSize(input));
    CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteOk);

    resize(interpreter, 1);
    input = TfLiteInterpreterGetInputTensor(interpreter, 0);
    FILE *file = fopen(paths[3], "rb");
    CHECK(fread(TfLiteTensorData(input), TfLiteTensorByteSize(input), 1, file) == 1);
    fclose(file);
    CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteOk);

    const TfLiteTensor *output = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    pthread_mutex_lock(&output_lock);
    file = fopen(paths[4], "ab");
    fwrite(TfLiteTensorData(output), TfLiteTensorByteSize(output), 1, file);
    fclose(file);
    pthread_mutex_unlock(&output_lock);
    return interpreter;
}

int main(int count, char **arguments) {
    paths = arguments;
    void *library = dlopen(paths[1], RTLD_NOW);
    CHECK(library);
    TfLiteDelegate *(*create)(char **, char **, size_t, void (*)(const char *)) =
        dlsym(library, "tflite_plugin_create_delegate");
    void (*destroy)(TfLiteDelegate *) = dlsym(library, "tflite_plugin_destroy_delegate");
    model = TfLiteModelCreateFromFile(paths[2]);
    CHECK(create && destroy && model);

    char *keys[MOST_OPTIONS], *values[MOST_OPTIONS];
    size_t options = 0;
    for (int i = 5; i + 1 < count; i += 2, options++) keys[options] = arguments[i], values[options] = arguments[i + 1];

    for (int round = 0; round < ROUNDS; round++) {
        if (!(delegate = create(keys, values, options, report))) break;
        pthread_t threads[THREADS];
        void *interpreters[THREADS];
        for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, run, NULL);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], &interpreters[i]);
        if (round == 0) destroy(delegate); /* Too early, as some hosts do. */
        for (int i = 0; i < THREADS; i++) TfLiteInterpreterDelete(interpreters[i]);
        if (round > 0) destroy(delegate);
    }
    TfLiteModelDelete(model);
    int status = delegate ? 0 : 3;
    delegate = NULL; /* So that a leak of it would be seen. */
    return status;
}
