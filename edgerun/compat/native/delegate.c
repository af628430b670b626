/* The two functions that LiteRT looks for, and the life of a partition. helper.py answers each request. */

#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "glue.h"

#define EXPORTED __attribute__((visibility("default")))

enum { MOST_THREADS = 64, MAILBOX_BYTES = 128 }; /* As in cpu_acc/driver.py. */

typedef struct {
    Delegate litert;
    atomic_int users; /* The host and each partition, since some hosts destroy the delegate first. */
    Helper helper;

    /* CpuAcc's driver, and the threads that all partitions share. */
    Image driver;
    int (*run)(void *job, void *control);
    void *(*serve)(void *mailbox);
    void (*dismiss)(void *mailbox);
    char *mailboxes;
    cpu_set_t big_cores; /* Empty if all cores are alike. */
    pthread_t threads[MOST_THREADS];
    int thread_count;
    pid_t process; /* That they are in. */
} Edgerun;

typedef struct {
    Edgerun *edgerun;
    Message nodes; /* All of the graph's, and then which of them are this partition's. */

    /* What the latest preparation gave. */
    Ints *watched;     /* The tensors on whose shapes it depends... */
    Message shapes;    /* ...and those shapes. */
    Ints *inputs;      /* The tensors that a run reads... */
    Ints *outputs;     /* ...and writes. */
    int64_t handle;    /* If the helper runs it. Otherwise, there are these: */
    Image image;
    void *job;
    Message transfers; /* Where in the image the tensors' addresses go, and what to copy out of it. */
} Partition;

static int fail(Context *context, const char *error) {
    context->ReportError(context, "edgerun: %s", error);
    return LITERT_ERROR;
}

/* Threads */

/* One that cannot be started is no error: the driver does the share of a thread that does not pick it up. */
static void hire(Edgerun *edgerun, int count) {
    pthread_mutex_lock(&edgerun->helper.lock);
    if (edgerun->process != getpid()) { /* A fork has none of its parent's threads. */
        memset(edgerun->mailboxes, 0, MAILBOX_BYTES * MOST_THREADS);
        edgerun->thread_count = 0;
        edgerun->process = getpid();
    }
    for (; edgerun->thread_count < count; edgerun->thread_count++) {
        pthread_t *thread = &edgerun->threads[edgerun->thread_count];
        char *mailbox = edgerun->mailboxes + MAILBOX_BYTES * edgerun->thread_count;
        if (pthread_create(thread, NULL, edgerun->serve, mailbox)) break;
        if (edgerun->thread_count + 1 < CPU_COUNT(&edgerun->big_cores)) {
            pthread_setaffinity_np(*thread, sizeof edgerun->big_cores, &edgerun->big_cores);
        }
    }
    pthread_mutex_unlock(&edgerun->helper.lock);
}

static void release(Edgerun *edgerun) {
    if (atomic_fetch_sub(&edgerun->users, 1) > 1) return;
    for (int i = 0; i < edgerun->thread_count && edgerun->process == getpid(); i++) {
        edgerun->dismiss(edgerun->mailboxes + MAILBOX_BYTES * i);
        pthread_join(edgerun->threads[i], NULL);
    }
    end_helper(&edgerun->helper);
    unmap_image(&edgerun->driver);
    clear(&edgerun->helper.greeting);
    free(edgerun);
}

/* Partitions */

static _Thread_local const Message *nodes_being_claimed;

static void *init_partition(Context *context, const char *buffer, size_t length) {
    (void)context, (void)length;
    const DelegateParams *parameters = (const DelegateParams *)buffer;
    Partition *partition = calloc(1, sizeof *partition);
    if (!partition) return NULL;
    partition->edgerun = parameters->delegate->data;
    atomic_fetch_add(&partition->edgerun->users, 1);
    put_raw(&partition->nodes, nodes_being_claimed->data, nodes_being_claimed->size);
    put_ints(&partition->nodes, parameters->nodes);
    put_ints(&partition->nodes, parameters->outputs);
    return partition;
}

static void unprepare(Partition *partition) {
    if (partition->handle) {
        Message request = {0};
        put_number(&request, RELEASE);
        put_number(&request, partition->handle);
        tell(&partition->edgerun->helper, &request);
    }
    free(partition->watched);
    free(partition->inputs);
    free(partition->outputs);
    clear(&partition->shapes);
    clear(&partition->transfers);
    unmap_image(&partition->image);
    *partition = (Partition){.edgerun = partition->edgerun, .nodes = partition->nodes};
}

static void free_partition(Context *context, void *user_data) {
    (void)context;
    Partition *partition = user_data;
    if (!partition) return;
    unprepare(partition);
    release(partition->edgerun);
    clear(&partition->nodes);
    free(partition);
}

static Message shapes_of(const Ints *tensors, const Context *context) {
    Message shapes = {0};
    put_ints(&shapes, tensors);
    for (int i = 0; i < tensors->size; i++) put_ints(&shapes, context->tensors[tensors->data[i]].dims);
    return shapes;
}

static bool is_up_to_date(const Partition *partition, const Context *context) {
    if (!partition->shapes.size) return false;
    Message now = shapes_of(partition->watched, context);
    bool is_same = now.size == partition->shapes.size && !memcmp(now.data, partition->shapes.data, now.size);
    clear(&now);
    return is_same;
}

static const char *take_preparation(Partition *partition, Context *context, Message *reply) {
    partition->handle = take_number(reply);
    partition->watched = take_ints(reply);
    partition->inputs = take_ints(reply);
    partition->outputs = take_ints(reply);
    if (!partition->watched || !partition->inputs || !partition->outputs) return "there is not enough memory";
    for (int64_t resized = take_number(reply); resized--;) {
        Tensor *tensor = &context->tensors[take_number(reply)];
        Ints *dims = take_ints(reply);
        if (!dims || context->ResizeTensor(context, tensor, dims) != LITERT_OK) return "an output cannot be resized";
    }
    if (!partition->handle) {
        const char *error = map_image(&partition->image, reply);
        if (error) return error;
        int64_t job = take_number(reply);
        partition->job = job < 0 ? NULL : partition->image.base + job;
        *(char **)(partition->image.base + take_number(reply)) = partition->edgerun->mailboxes;
        hire(partition->edgerun, take_number(reply));
        put_raw(&partition->transfers, reply->data + reply->position, reply->size - reply->position);
        if (partition->transfers.is_broken) return "there is not enough memory";
    }
    partition->shapes = shapes_of(partition->watched, context);
    return NULL;
}

static int prepare_partition(Context *context, Node *node) {
    Partition *partition = node->user_data;
    if (!partition || partition->nodes.is_broken) return fail(context, "there is not enough memory");
    if (is_up_to_date(partition, context)) return LITERT_OK;
    unprepare(partition);

    Message request = {0}, reply = {0};
    put_number(&request, PREPARE);
    describe_tensors(&request, context);
    put_raw(&request, partition->nodes.data, partition->nodes.size);
    const char *error = ask(&partition->edgerun->helper, &request, &reply);
    if (!error) error = take_preparation(partition, context, &reply);
    int status = error ? fail(context, error) : LITERT_OK;
    clear(&reply);
    return status;
}

static int run_in_the_helper(Partition *partition, Context *context) {
    Message request = {0}, reply = {0};
    put_number(&request, RUN);
    put_number(&request, partition->handle);
    for (int i = 0; i < partition->inputs->size; i++) {
        const Tensor *tensor = &context->tensors[partition->inputs->data[i]];
        put_blob(&request, tensor->data, tensor->bytes);
    }
    const char *error = ask(&partition->edgerun->helper, &request, &reply);
    for (int i = 0; !error && i < partition->outputs->size; i++) {
        size_t size;
        const char *result = take_blob(&reply, &size);
        if (size) memcpy(context->tensors[partition->outputs->data[i]].data, result, size);
    }
    int status = error ? fail(context, error) : LITERT_OK;
    clear(&reply);
    return status;
}

static bool have_memory(const Ints *tensors, const Context *context) {
    for (int i = 0; i < tensors->size; i++) {
        const Tensor *tensor = &context->tensors[tensors->data[i]];
        if (tensor->bytes && !tensor->data) return false;
    }
    return true;
}

static int invoke_partition(Context *context, Node *node) {
    Partition *partition = node->user_data;
    if (!partition->shapes.size) return fail(context, "preparing has failed");
    if (!have_memory(partition->inputs, context) || !have_memory(partition->outputs, context)) {
        return fail(context, "the tensors are not allocated");
    }
    if (partition->handle) return run_in_the_helper(partition, context);

    Message transfers = partition->transfers;
    for (int64_t bindings = take_number(&transfers); bindings--;) {
        void **slot = (void **)(partition->image.base + take_number(&transfers));
        *slot = context->tensors[take_number(&transfers)].data;
    }
    if (partition->job) partition->edgerun->run(partition->job, NULL);
    for (int64_t copies = take_number(&transfers); copies--;) {
        const char *result = partition->image.base + take_number(&transfers);
        Tensor *tensor = &context->tensors[take_number(&transfers)];
        if (tensor->bytes) memcpy(tensor->data, result, tensor->bytes);
    }
    return LITERT_OK;
}

/* The delegate */

static int claim_nodes(Context *context, Delegate *delegate) {
    static const Registration kind = {
        .init = init_partition,
        .free = free_partition,
        .prepare = prepare_partition,
        .invoke = invoke_partition,
        .builtin_code = LITERT_DELEGATE_OPERATOR,
        .custom_name = "edgerun",
        .version = 1,
    };
    Edgerun *edgerun = delegate->data;
    Message nodes = {0}, request = {0}, reply = {0};
    const char *error = describe_nodes(&nodes, context) ? NULL : "the graph cannot be read";
    if (!error) {
        put_number(&request, CLAIM);
        describe_tensors(&request, context);
        put_raw(&request, nodes.data, nodes.size);
        error = ask(&edgerun->helper, &request, &reply);
    }
    Ints *claimed = error ? NULL : take_ints(&reply);
    nodes_being_claimed = &nodes;
    int status = claimed ? context->ReplaceNodeSubsetsWithDelegateKernels(context, kind, claimed, delegate)
                         : fail(context, error ? error : "there is not enough memory");
    nodes_being_claimed = NULL;
    free(claimed);
    clear(&nodes);
    clear(&reply);
    return status;
}

static const char *take_driver(Edgerun *edgerun, Message *reply) {
    const char *error = map_image(&edgerun->driver, reply);
    if (error) return error;
    char *base = edgerun->driver.base;
    edgerun->run = (int (*)(void *, void *))(base + take_number(reply));
    edgerun->serve = (void *(*)(void *))(base + take_number(reply));
    edgerun->dismiss = (void (*)(void *))(base + take_number(reply));
    edgerun->mailboxes = base + take_number(reply);
    for (int64_t cores = take_number(reply); cores--;) {
        int core = take_number(reply);
        CPU_SET(core, &edgerun->big_cores);
    }
    return NULL;
}

EXPORTED Delegate *tflite_plugin_create_delegate(const char *const *keys, const char *const *values, size_t count,
                                                 void (*report_error)(const char *)) {
    Edgerun *edgerun = calloc(1, sizeof *edgerun);
    if (!edgerun) return NULL;
    /* With this flag, LiteRT does not prepare the nodes itself first, which it cannot for an operator that it lacks. */
    edgerun->litert = (Delegate){.data = edgerun, .Prepare = claim_nodes, .flags = LITERT_ALLOW_DYNAMIC_TENSORS};
    edgerun->users = 1;
    edgerun->process = getpid();
    pthread_mutex_init(&edgerun->helper.lock, NULL);

    Message *greeting = &edgerun->helper.greeting, reply = {0};
    put_number(greeting, GREET);
    put_number(greeting, PROTOCOL_VERSION);
    put_number(greeting, count);
    for (size_t i = 0; i < count; i++) {
        put_text(greeting, keys[i]);
        put_text(greeting, values[i]);
    }
    const char *error = ask(&edgerun->helper, &(Message){0}, &reply);
    if (!error) error = take_driver(edgerun, &reply);
    if (error && report_error) report_error(error);
    if (error && !report_error) fprintf(stderr, "edgerun: %s\n", error);
    clear(&reply);
    if (!error) return &edgerun->litert;
    release(edgerun);
    return NULL;
}

EXPORTED void tflite_plugin_destroy_delegate(Delegate *delegate) {
    if (delegate) release(delegate->data);
}
