/*
 * Two Go plugins are two runtimes, and a process has one handler for each signal. The runtime that
 * is loaded later passes faults on to the handler that it found, and keeps SIGURG to itself.
 */
#include <signal.h>
#include <stddef.h>

#include "host.h"

static struct sigaction earlier, own;

static int is_go_handler(const struct sigaction *action)
{
    return (action->sa_flags & SA_ONSTACK) && (action->sa_flags & SA_SIGINFO);
}

/*
 * Runs before this library's runtime starts. A library that is first loaded by a reload would find
 * the host's handlers for faults, and the earlier runtime would be cut off for good. Go has one
 * handler for all signals and the host leaves SIGURG alone, so that is where to get it back from.
 */
__attribute__((constructor(101))) static void find_earlier_runtime(void)
{
    static const int faults[] = {SIGSEGV, SIGFPE};
    struct sigaction current;

    if (sigaction(SIGURG, NULL, &earlier) != 0 || !is_go_handler(&earlier)) {
        return;
    }
    for (size_t i = 0; i < sizeof faults / sizeof faults[0]; i++) {
        if (sigaction(faults[i], NULL, &current) == 0 && !is_go_handler(&current)) {
            sigaction(faults[i], &earlier, NULL);
        }
    }
}

/* A runtime ignores SIGURG on a thread that is not running its code. A third library may send faults here. */
static void call_both(int number, siginfo_t *info, void *context)
{
    if (number == SIGURG) {
        earlier.sa_sigaction(number, info, context);
    }
    own.sa_sigaction(number, info, context);
}

/* Without SIGURG the earlier runtime cannot interrupt a busy loop, and its collector waits for that to end. */
__attribute__((visibility("hidden"))) void sluice_share_preemption(void)
{
    struct sigaction shared;

    if (!is_go_handler(&earlier) || is_go_handler(&own) || sigaction(SIGURG, NULL, &own) != 0) {
        return;
    }
    shared = own;
    shared.sa_sigaction = call_both;
    sigaction(SIGURG, &shared, NULL);
}
