/* The helper's process. It ends by itself when it is idle, and is started again when it is needed. */

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "glue.h"

enum { HELPERS_SOCKET = 3 }; /* Its file descriptor there. */

extern char *const helper_command[]; /* build.py writes it. */
extern const char helper_is_missing[];
static const char helper_is_lost[] = "its helper process has ended; the standard error may say why";

static bool transfer(int socket, void *data, size_t size, bool is_sending) {
    for (char *next = data; size;) {
        ssize_t count = is_sending ? send(socket, next, size, MSG_NOSIGNAL) : recv(socket, next, size, 0);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return false;
        next += count;
        size -= count;
    }
    return true;
}

/* A reply starts with the text of an error, which is empty if all is well. */
static const char *exchange(Helper *helper, Message *request, Message *reply) {
    uint64_t size = request->size;
    clear(reply);
    bool is_answered = transfer(helper->socket, &size, sizeof size, true) &&
                       transfer(helper->socket, request->data, size, true) &&
                       transfer(helper->socket, &size, sizeof size, false) && make_room(reply, size) &&
                       transfer(helper->socket, reply->data, size, false);
    if (!is_answered) {
        end_helper(helper);
        return helper_is_lost;
    }
    const char *error = take_blob(reply, NULL);
    return *error ? error : NULL;
}

static bool start(Helper *helper) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return false;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], HELPERS_SOCKET);
    /* In a session of its own, it does not get the host's Ctrl-C. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);

    if (posix_spawn(&helper->process, helper_command[0], &files, &attributes, helper_command, environ)) {
        helper->process = 0;
        close(ends[0]);
    }
    close(ends[1]);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    helper->socket = ends[0];
    helper->parent = getpid();
    return helper->process;
}

/* A fork of the host leaves the process to its parent. */
void end_helper(Helper *helper) {
    if (!helper->process) return;
    bool is_ours = helper->parent == getpid();
    if (is_ours) shutdown(helper->socket, SHUT_RDWR);
    close(helper->socket);
    while (is_ours && waitpid(helper->process, NULL, 0) < 0 && errno == EINTR) continue;
    helper->process = 0;
}

static bool is_running(const Helper *helper) { return helper->process && helper->parent == getpid(); }

/* An empty request asks for the answer to the greeting. */
static const char *ask_a_new_process(Helper *helper, Message *request, Message *reply) {
    end_helper(helper);
    if (!start(helper)) return helper_is_missing;
    const char *error = exchange(helper, &helper->greeting, reply);
    if (error) end_helper(helper);
    return error || !request->size ? error : exchange(helper, request, reply);
}

const char *ask(Helper *helper, Message *request, Message *reply) {
    const char *error = "there is not enough memory";
    if (!request->is_broken && !helper->greeting.is_broken) {
        pthread_mutex_lock(&helper->lock);
        error = is_running(helper) ? exchange(helper, request, reply) : helper_is_lost;
        if (error == helper_is_lost) error = ask_a_new_process(helper, request, reply);
        pthread_mutex_unlock(&helper->lock);
    }
    clear(request);
    return error;
}

void tell(Helper *helper, Message *request) {
    Message reply = {0};
    pthread_mutex_lock(&helper->lock);
    if (is_running(helper) && !request->is_broken) exchange(helper, request, &reply);
    pthread_mutex_unlock(&helper->lock);
    clear(&reply);
    clear(request);
}
