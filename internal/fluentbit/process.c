/* What the host does to its process that a Go runtime inside it cannot survive. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "host.h"

/* Each plugin library has a copy of these, and must not find the other's. */
#define PRIVATE __attribute__((visibility("hidden")))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static pid_t loaded_in;

__attribute__((constructor)) static void remember_process(void) { loaded_in = getpid(); }

PRIVATE int sluice_forked(void) { return getpid() != loaded_in; }

PRIVATE int sluice_refuse_fork(struct sluice_plugin *plugin, const char *log_source)
{
    const char *message = "[%s] cannot run with Daemon On, because a Go plugin does not survive the fork; "
                          "set Daemon Off and let the service manager put Fluent Bit in the background";
    const int error_level = 1;

    if (!sluice_forked()) {
        return 0;
    }
    /* A daemon has closed its standard error, so only the host's Log_File can show this. */
    if (plugin->api->log_print) {
        plugin->api->log_print(error_level, NULL, 0, message, log_source);
    } else {
        fprintf(stderr, message, log_source);
    }
    return 1;
}

/* Go turns these into panics. Its handlers pass on what does not come from Go code. */
static const int faults[] = {SIGSEGV, SIGFPE, SIGBUS};
/* These stay the host's, but may arrive on a goroutine's small stack unless SA_ONSTACK is set. */
static const int requests[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGCONT};

static pthread_mutex_t signals_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction go_handlers[COUNT(faults)];

static int is_go_handler(const struct sigaction *action)
{
    return (action->sa_flags & SA_ONSTACK) && (action->sa_flags & SA_SIGINFO);
}

/*
 * A handler that looks like Go's is remembered rather than replaced: with two Go plugins, the one
 * loaded later passes signals on to the earlier, so it is the later one's that must be restored.
 */
PRIVATE void sluice_reclaim_signals(void)
{
    struct sigaction current;

    pthread_mutex_lock(&signals_lock);
    for (size_t i = 0; i < COUNT(faults); i++) {
        if (sigaction(faults[i], NULL, &current) != 0) {
            continue;
        }
        if (is_go_handler(&current)) {
            go_handlers[i] = current;
        } else if (is_go_handler(&go_handlers[i])) {
            sigaction(faults[i], &go_handlers[i], NULL);
        }
    }
    for (size_t i = 0; i < COUNT(requests); i++) {
        if (sigaction(requests[i], NULL, &current) == 0 && !(current.sa_flags & SA_ONSTACK)) {
            current.sa_flags |= SA_ONSTACK;
            sigaction(requests[i], &current, NULL);
        }
    }
    pthread_mutex_unlock(&signals_lock);
}
