/*
 * Each flush wakes the Go runtime's monitor thread, which then naps for 20 µs at a time until the
 * flush is over, at a cost near that of reading the records. Threads inherit their timer slack, so
 * raising it while the runtime starts lets the kernel stretch those naps. Go's timers may then
 * fire that much late, which nothing here minds. The host's threads keep their own slack.
 */
#include <sys/prctl.h>

#include "host.h"

#define RUNTIME_SLACK_NS 2000000UL

/* Of the thread that loads the library, which is the one that then registers it. */
static __thread int host_slack;

__attribute__((constructor(102))) static void raise_slack(void)
{
    host_slack = prctl(PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL);
    if (host_slack > 0) {
        prctl(PR_SET_TIMERSLACK, RUNTIME_SLACK_NS, 0UL, 0UL, 0UL);
    }
}

SLUICE_PRIVATE void sluice_restore_slack(void)
{
    if (host_slack > 0) {
        prctl(PR_SET_TIMERSLACK, (unsigned long)host_slack, 0UL, 0UL, 0UL);
        host_slack = 0;
    }
}
