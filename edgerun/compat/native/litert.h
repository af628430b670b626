/* What the delegate needs of LiteRT's ABI, laid out as tflite/core/c/common.h publishes it.
 * A struct that is only reached through a pointer ends after the last field that is used. */

#ifndef EDGERUN_LITERT_H
#define EDGERUN_LITERT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LITERT_OK = 0, LITERT_ERROR = 1 };
enum { LITERT_READ_ONLY = 1 };             /* The allocation type of a constant. */
enum { LITERT_AFFINE = 1 };                /* The quantisation type that has an Affine. */
enum { LITERT_DELEGATE_OPERATOR = 51 };    /* A built-in code. */
enum { LITERT_ALLOW_DYNAMIC_TENSORS = 1 }; /* A delegate's flag. */

/* TfLiteIntArray. TfLiteFloatArray has the same layout. */
typedef struct {
    int size;
    int data[];
} Ints;

typedef struct {
    Ints *scales; /* Floats. */
    Ints *zero_points;
    int32_t axis;
} Affine;

typedef struct {
    int format;
    int dense_size;
    Ints *segments;
    Ints *indices;
} SparseLevel;

typedef struct {
    Ints *traversal_order;
    Ints *block_map;
    SparseLevel *levels;
    int level_count;
} Sparsity;

typedef struct {
    int type;
    void *data;
    Ints *dims;
    float scale;
    int32_t zero_point;
    int allocation_type;
    size_t bytes;
    const void *allocation;
    const char *name;
    void *delegate;
    int buffer_handle;
    bool data_is_stale;
    bool is_variable;
    struct {
        int type;
        void *parameters;
    } quantization;
    Sparsity *sparsity;
    const Ints *dims_signature;
} Tensor;

typedef struct {
    Ints *inputs;
    Ints *outputs;
    Ints *intermediates;
    Ints *temporaries;
    void *user_data;
    void *builtin_data;
    const void *custom_data;
    int custom_data_size;
} Node;

typedef struct Context Context;
typedef struct Delegate Delegate;

/* It is passed by value, and has grown over the years. The spare zeros stand for what later versions may add. */
typedef struct {
    void *(*init)(Context *, const char *buffer, size_t length);
    void (*free)(Context *, void *user_data);
    int (*prepare)(Context *, Node *);
    int (*invoke)(Context *, Node *);
    const char *(*profiling_string)(const Context *, const Node *);
    int32_t builtin_code;
    const char *custom_name;
    int version;
    void *spare[16];
} Registration;

struct Context {
    size_t tensors_size;
    int (*GetExecutionPlan)(Context *, Ints **plan);
    Tensor *tensors;
    void *implementation;
    int (*ResizeTensor)(Context *, Tensor *, Ints *dims); /* It frees dims. */
    void (*ReportError)(Context *, const char *format, ...);
    int (*AddTensors)(Context *, int count, int *first);
    int (*GetNodeAndRegistration)(Context *, int index, Node **, Registration **);
    int (*ReplaceNodeSubsetsWithDelegateKernels)(Context *, Registration, const Ints *nodes, Delegate *);
};

struct Delegate {
    void *data;
    int (*Prepare)(Context *, Delegate *);
    void *buffer_handle_functions[3];
    int64_t flags;
    void *spare[8];
};

/* What a partition's init is given as its buffer. */
typedef struct {
    Delegate *delegate;
    Ints *nodes;
    Ints *inputs;
    Ints *outputs;
} DelegateParams;

#endif
