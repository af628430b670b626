/* What the delegate's files share. messages.py has the other side of the protocol. */

#ifndef EDGERUN_GLUE_H
#define EDGERUN_GLUE_H

#include <pthread.h>
#include <sys/types.h>

#include "litert.h"

enum { PROTOCOL_VERSION = 1 };
enum { GREET, CLAIM, PREPARE, RUN, RELEASE }; /* The kinds of request. */

/* messages.c: a message is a series of int64s and blobs. A blob is its length in bytes, and then those. */

typedef struct {
    char *data;
    size_t size, capacity;
    size_t position; /* Of reading. */
    bool is_broken;  /* Memory ran out while it was written. */
} Message;

void put_raw(Message *, const void *data, size_t size);
void put_number(Message *, int64_t);
void put_blob(Message *, const void *data, size_t size);
void put_text(Message *, const char *);
void put_ints(Message *, const Ints *);
void *make_room(Message *, size_t size);
int64_t take_number(Message *);
const char *take_blob(Message *, size_t *size);
Ints *take_ints(Message *); /* The caller frees them. */
void clear(Message *);

/* describe.c */

bool describe_nodes(Message *, Context *);
void describe_tensors(Message *, const Context *);

/* helper.c */

typedef struct {
    pthread_mutex_t lock;
    Message greeting; /* The first request to each process. */
    pid_t process;    /* Or 0. */
    pid_t parent;
    int socket;
} Helper;

/* Return NULL, or else what went wrong, which may lie in the reply. The request is cleared. */
const char *ask(Helper *, Message *request, Message *reply);
void tell(Helper *, Message *request); /* Only if its process is running. */
void end_helper(Helper *);

/* image.c */

typedef struct {
    char *base; /* Or NULL. */
    void *mapping;
    size_t mapping_size;
} Image;

const char *map_image(Image *, Message *);
void unmap_image(Image *);

#endif
