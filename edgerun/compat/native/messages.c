/* Writing and reading messages. Replies come from edgerun's own helper, and are trusted like its machine code. */

#include <stdlib.h>
#include <string.h>

#include "glue.h"

void *make_room(Message *message, size_t size) {
    if (message->size + size >= message->capacity) {
        size_t capacity = message->size + size + message->size / 2 + 1;
        char *data = realloc(message->data, capacity);
        if (!data) {
            message->is_broken = true;
            return NULL;
        }
        message->data = data;
        message->capacity = capacity;
    }
    message->size += size;
    return message->data + message->size - size;
}

void put_raw(Message *message, const void *data, size_t size) {
    void *room = make_room(message, size);
    if (room && size) memcpy(room, data, size);
}

void put_number(Message *message, int64_t number) { put_raw(message, &number, sizeof number); }

void put_blob(Message *message, const void *data, size_t size) {
    put_number(message, data ? size : 0);
    put_raw(message, data, data ? size : 0);
}

void put_text(Message *message, const char *text) { put_blob(message, text, text ? strlen(text) : 0); }

void put_ints(Message *message, const Ints *ints) {
    put_blob(message, ints ? ints->data : NULL, ints ? ints->size * sizeof(int) : 0);
}

int64_t take_number(Message *message) {
    int64_t number;
    memcpy(&number, message->data + message->position, sizeof number);
    message->position += sizeof number;
    return number;
}

const char *take_blob(Message *message, size_t *size) {
    size_t length = take_number(message);
    if (size) *size = length;
    message->position += length;
    return message->data + message->position - length;
}

Ints *take_ints(Message *message) {
    size_t size;
    const char *data = take_blob(message, &size);
    Ints *ints = malloc(sizeof(Ints) + size);
    if (ints) {
        ints->size = size / sizeof(int);
        memcpy(ints->data, data, size);
    }
    return ints;
}

void clear(Message *message) {
    free(message->data);
    *message = (Message){0};
}
