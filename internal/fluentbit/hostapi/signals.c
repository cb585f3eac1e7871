/*
 * A process has one handler for each signal, and here the host and every Go plugin want it.
 *
 * Each Go runtime installs one function for all its signals. The one loaded last is called first,
 * and passes a fault that is not its own to the handler that it found. The host replaces the
 * handlers for faults at each SIGHUP and SIGCONT, but never that for SIGURG, which therefore always
 * names the head of that chain, whichever plugin asks.
 */
#include <signal.h>
#include <stddef.h>

#include "host.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Go turns these into panics. */
static const int faults[] = {SIGSEGV, SIGFPE, SIGBUS};
/* These stay the host's, but may arrive on a goroutine's small stack unless SA_ONSTACK is set. */
static const int requests[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGCONT};

/* The handlers of the runtime that was loaded before this library's, if any, and of this one. */
static struct sigaction earlier, own;

/* Asking cannot fail for the signals named here. */
static struct sigaction action_of(int number)
{
    struct sigaction action = {0};

    sigaction(number, NULL, &action);
    return action;
}

static int is_go_handler(const struct sigaction *action)
{
    return (action->sa_flags & SA_ONSTACK) && (action->sa_flags & SA_SIGINFO);
}

SLUICE_PRIVATE void sluice_reclaim_signals(void)
{
    struct sigaction head = action_of(SIGURG);

    if (!is_go_handler(&head)) {
        return;
    }
    for (size_t i = 0; i < COUNT(faults); i++) {
        struct sigaction current = action_of(faults[i]);

        if (!is_go_handler(&current)) {
            sigaction(faults[i], &head, NULL);
        }
    }
    for (size_t i = 0; i < COUNT(requests); i++) {
        struct sigaction current = action_of(requests[i]);

        if (!(current.sa_flags & SA_ONSTACK)) {
            current.sa_flags |= SA_ONSTACK;
            sigaction(requests[i], &current, NULL);
        }
    }
}

/*
 * Runs before this library's runtime starts. If a reload is what loads it, that runtime would
 * otherwise find the host's handlers, and cut the earlier one out of the chain for good.
 */
__attribute__((constructor(101))) static void join_chain(void)
{
    earlier = action_of(SIGURG);
    sluice_reclaim_signals();
}

/* A runtime does not pass SIGURG on, but ignores it on a thread that is not running its code. */
static void call_both(int number, siginfo_t *info, void *context)
{
    if (number == SIGURG) {
        earlier.sa_sigaction(number, info, context);
    }
    own.sa_sigaction(number, info, context);
}

/* Without SIGURG the earlier runtime cannot interrupt a busy loop, and its collector waits for that to end. */
SLUICE_PRIVATE void sluice_share_preemption(void)
{
    struct sigaction shared;

    if (!is_go_handler(&earlier) || is_go_handler(&own)) {
        return;
    }
    own = action_of(SIGURG);
    shared = own;
    shared.sa_sigaction = call_both;
    sigaction(SIGURG, &shared, NULL);
}
