/* One [OUTPUT] section: its queue of chunks, its workers and its retries. */
#include "host.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

struct task {
    struct chunk *chunk;
    int retries;
    double due;
    STAILQ_ENTRY(task) link;
};
STAILQ_HEAD(queue, task);

struct output {
    struct plugin_instance *instance;
    const char *match;
    int number, retry_limit, worker_count;
    double retry_delay;
    pthread_t workers[MAX_WORKERS];

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct queue fresh, waiting; /* the delay is constant, so waiting is in order of due time */
    int flushing;
    bool stopping;
};

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static struct task *take_due_task(struct output *output)
{
    struct task *retry = STAILQ_FIRST(&output->waiting), *fresh = STAILQ_FIRST(&output->fresh);

    if (retry && retry->due <= (fresh ? fresh->due : now())) {
        STAILQ_REMOVE_HEAD(&output->waiting, link);
        return retry;
    }
    if (fresh) {
        STAILQ_REMOVE_HEAD(&output->fresh, link);
    }
    return fresh;
}

static void finish(struct task *task)
{
    store_release(task->chunk);
    free(task);
}

/* Tests read these lines in both hosts, so their key phrases are those of Fluent Bit. */
static void settle(struct output *output, struct task *task, int result)
{
    if (result == FLUSH_RETRY && task->retries < output->retry_limit) {
        say(LOG_WARN, "[engine] failed to flush chunk '%s', retry in %g seconds: output=sluice.%d",
            task->chunk->tag, output->retry_delay, output->number);
        task->retries++;
        task->due = now() + output->retry_delay;
        STAILQ_INSERT_TAIL(&output->waiting, task, link);
        return;
    }
    if (result != FLUSH_OK) {
        say(LOG_ERROR, "[engine] chunk '%s' cannot be retried: output=sluice.%d", task->chunk->tag, output->number);
    } else if (task->retries > 0) {
        say(LOG_INFO, "[engine] flush chunk '%s' succeeded at retry %d: output=sluice.%d",
            task->chunk->tag, task->retries, output->number);
    }
    finish(task);
}

/* Called with the lock held, which it gives up during the flush. */
static bool flush_one(struct output *output)
{
    struct task *task = take_due_task(output);
    int result;

    if (!task) {
        return false;
    }
    output->flushing++;
    pthread_mutex_unlock(&output->lock);
    result = plugin_flush(output->instance, task->chunk);
    pthread_mutex_lock(&output->lock);
    output->flushing--;
    settle(output, task, result);
    return true;
}

static void *work(void *argument)
{
    struct output *output = argument;
    struct timespec soon;

    pthread_mutex_lock(&output->lock);
    while (!output->stopping) {
        if (!flush_one(output)) {
            clock_gettime(CLOCK_REALTIME, &soon);
            soon.tv_nsec += 50 * 1000 * 1000;
            soon.tv_sec += soon.tv_nsec / 1000000000;
            soon.tv_nsec %= 1000000000;
            pthread_cond_timedwait(&output->changed, &output->lock, &soon);
        }
    }
    pthread_mutex_unlock(&output->lock);
    return NULL;
}

struct output *output_start(int number, struct plugin_instance *instance, double retry_delay)
{
    struct output *output = must(malloc(sizeof *output));

    *output = (struct output) {
        .instance = instance,
        .match = instance->match ? instance->match : "",
        .number = number,
        .retry_limit = instance->retry_limit,
        .worker_count = atoi(section_get(instance->keys, "Workers", "0")),
        .retry_delay = retry_delay,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    STAILQ_INIT(&output->fresh);
    STAILQ_INIT(&output->waiting);
    for (int i = 0; i < output->worker_count; i++) {
        if (i == MAX_WORKERS || pthread_create(&output->workers[i], NULL, work, output) != 0) {
            die("[output] cannot start worker %d", i);
        }
    }
    return output;
}

void output_offer(struct output *output, struct chunk *chunk)
{
    struct task *task;

    if (fnmatch(output->match, chunk->tag, 0) != 0) {
        return;
    }
    task = must(malloc(sizeof *task));
    *task = (struct task) {.chunk = chunk, .due = now()};
    chunk->users++;
    pthread_mutex_lock(&output->lock);
    STAILQ_INSERT_TAIL(&output->fresh, task, link);
    pthread_cond_signal(&output->changed);
    pthread_mutex_unlock(&output->lock);
}

/* Without Workers a flush runs on the engine's thread, and holds up the input and every other output. */
void output_run_on_engine(struct output *output)
{
    pthread_mutex_lock(&output->lock);
    while (output->worker_count == 0 && flush_one(output)) {
    }
    pthread_mutex_unlock(&output->lock);
}

bool output_busy(struct output *output, bool count_retries)
{
    bool busy;

    pthread_mutex_lock(&output->lock);
    busy = output->flushing > 0 || !STAILQ_EMPTY(&output->fresh) || (count_retries && !STAILQ_EMPTY(&output->waiting));
    pthread_mutex_unlock(&output->lock);
    return busy;
}

void output_stop(struct output *output)
{
    struct task *task;

    pthread_mutex_lock(&output->lock);
    output->stopping = true;
    pthread_cond_broadcast(&output->changed);
    pthread_mutex_unlock(&output->lock);
    for (int i = 0; i < output->worker_count; i++) {
        pthread_join(output->workers[i], NULL);
    }
    plugin_exit(output->instance);

    STAILQ_CONCAT(&output->fresh, &output->waiting);
    while ((task = STAILQ_FIRST(&output->fresh))) {
        STAILQ_REMOVE_HEAD(&output->fresh, link);
        task->chunk->unfinished = true;
        finish(task);
    }
    free(output);
}
