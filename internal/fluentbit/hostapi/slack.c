/*
 * Each flush wakes the Go runtime's monitor thread, which then naps for 20 µs at a time until the
 * flush is over, at a cost near that of reading the records. Timer slack lets the kernel stretch
 * those naps. No other thread should get it: the scheduler naps too, before it takes over a goroutine.
 *
 * A thread inherits its slack, and setting another's later takes a privilege. So the linker sends this
 * library's calls of pthread_create here. The first starts the runtime, and the second its monitor.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "host.h"

/* The monitor naps this long by itself when it has found nothing to do for a while. */
#define MONITOR_SLACK_NS 10000000UL

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument);

SLUICE_PRIVATE int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument)
{
    static atomic_ulong calls;
    int own_slack = ++calls == 2 ? prctl(PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL) : 0;
    int error;

    if (own_slack > 0) {
        prctl(PR_SET_TIMERSLACK, MONITOR_SLACK_NS, 0UL, 0UL, 0UL);
    }
    error = __real_pthread_create(thread, attributes, start, argument);
    if (own_slack > 0) {
        prctl(PR_SET_TIMERSLACK, (unsigned long)own_slack, 0UL, 0UL, 0UL);
    }
    return error;
}
