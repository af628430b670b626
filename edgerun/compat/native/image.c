/* Mapping code and data that the helper has laid out. image.py describes the message. */

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "glue.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

const char *map_image(Image *image, Message *message) {
    size_t size = take_number(message);
    size_t code_size = take_number(message);
    image->mapping_size = size + HUGE_PAGE_BYTES;
    image->mapping = mmap(NULL, image->mapping_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image->mapping == MAP_FAILED) return "there is not enough memory";
    /* The data starts on a huge page. The kernel may have none of those. */
    char *base = image->base = (char *)image->mapping + -((uintptr_t)image->mapping + code_size) % HUGE_PAGE_BYTES;
    madvise(base + code_size, size - code_size, MADV_HUGEPAGE);

    for (int64_t pieces = take_number(message); pieces--;) {
        char *place = base + take_number(message);
        size_t length;
        const char *content = take_blob(message, &length);
        memcpy(place, content, length);
    }
    for (int64_t addresses = take_number(message); addresses--;) {
        *(uintptr_t *)(base + take_number(message)) += (uintptr_t)base;
    }
    for (int64_t imports = take_number(message); imports--;) {
        void **slot = (void **)(base + take_number(message));
        *slot = dlsym(RTLD_DEFAULT, take_blob(message, NULL));
    }
    if (mprotect(base, code_size, PROT_READ | PROT_EXEC)) {
        unmap_image(image);
        return "this process may not run generated code";
    }
    __builtin___clear_cache(base, base + code_size);
    return NULL;
}

void unmap_image(Image *image) {
    if (image->base) munmap(image->mapping, image->mapping_size);
    image->base = NULL;
}
