/* A USB camera at /dev/video99 that sends grey YUYV frames, for LD_PRELOAD.
 *
 * Its buffers are really mapped and unmapped, so a frame that outlives them crashes as it would with a driver.
 * The first letter of the file that FAKE_CAMERA names says what it does: 's' stalls, 'u' is unplugged,
 * 'd' sends damaged frames, and anything else works.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 64, HEIGHT = 48, FRAME_BYTES = WIDTH * HEIGHT * 2, BUFFER_BYTES = 65536, BUFFERS = 32, RATE = 50 };
enum { GREY = 128 };

static int device = -1;
static int is_blocking;
static int queued[BUFFERS];
static double next_frame;

static int real_open(const char *path, int flags, int mode) {
    return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open64"))(path, flags, mode);
}

static char behaviour(void) {
    char letter = 0;
    int file = real_open(getenv("FAKE_CAMERA"), O_RDONLY, 0);
    if (read(file, &letter, 1) != 1) letter = 0;
    close(file);
    return letter;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int fail(int error) {
    errno = error;
    return -1;
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    if (strcmp(path, "/dev/video99")) return real_open(path, flags, mode);
    if (behaviour() == 'u') return fail(ENOENT);
    if (device >= 0) return fail(EBUSY);
    is_blocking = !(flags & O_NONBLOCK);
    memset(queued, 0, sizeof queued);
    device = memfd_create("camera", 0);
    return ftruncate(device, BUFFERS * BUFFER_BYTES) ? -1 : device;
}

int open(const char *path, int flags, ...) __attribute__((alias("open64")));

int close(int file) {
    if (file == device) device = -1;
    return ((int (*)(int))dlsym(RTLD_NEXT, "close"))(file);
}

static int dequeue(struct v4l2_buffer *buffer) {
    while (behaviour() == 's' || now() < next_frame) {
        if (!is_blocking) return fail(EAGAIN);
        usleep(1000);
    }
    if (behaviour() == 'u') return fail(ENODEV);
    int index = 0;
    while (index < BUFFERS && !queued[index]) index++;
    if (index == BUFFERS) return fail(EINVAL);
    char pixels[FRAME_BYTES];
    memset(pixels, GREY, FRAME_BYTES);
    if (pwrite(device, pixels, FRAME_BYTES, index * BUFFER_BYTES) != FRAME_BYTES) return -1;
    double time = now();
    next_frame = time + 1.0 / RATE;
    queued[index] = 0;
    buffer->index = index;
    buffer->bytesused = FRAME_BYTES;
    buffer->flags = behaviour() == 'd' ? V4L2_BUF_FLAG_ERROR : 0;
    buffer->timestamp = (struct timeval){(long)time, (long)((time - (long)time) * 1e6)};
    return 0;
}

static int answer(unsigned request, void *argument) {
    struct v4l2_buffer *buffer = argument;
    switch (request) {
    case VIDIOC_QUERYCAP:
        ((struct v4l2_capability *)argument)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
        return 0;
    case VIDIOC_G_INPUT:
        *(int *)argument = 0;
        return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
        ((struct v4l2_format *)argument)->fmt.pix =
            (struct v4l2_pix_format){.width = WIDTH, .height = HEIGHT, .pixelformat = V4L2_PIX_FMT_YUYV};
        return 0;
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe = (struct v4l2_fract){1, RATE};
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = BUFFER_BYTES;
        buffer->m.offset = buffer->index * BUFFER_BYTES;
        return 0;
    case VIDIOC_QBUF:
        queued[buffer->index] = 1;
        return 0;
    case VIDIOC_DQBUF:
        return dequeue(buffer);
    case VIDIOC_ENUMINPUT:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
        return 0;
    default:
        return fail(ENOTTY);
    }
}

int ioctl(int file, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (file == device) return answer(request, argument);
    return ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(file, request, argument);
}
