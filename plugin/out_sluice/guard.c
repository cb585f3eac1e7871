/* Init and Exit start in C, since after a fork even entering Go may hang. */
#include "../../internal/fluentbit/host.h"
#include "_cgo_export.h"

int FLBPluginInit(void *plugin)
{
    if (sluice_refuse_fork(plugin, "output:sluice") || !sluiceInit(plugin)) {
        return 0;
    }
    sluice_postpone_workers(plugin);
    return 1;
}

/* The host calls this for each instance, after the Init of the last and before any flush. */
int FLBPluginOutputPreRun(int hot_reload_enabled)
{
    (void)hot_reload_enabled;
    sluiceRun();
    sluice_start_workers();
    return 0;
}

int FLBPluginExitCtx(void *context) { return context && !sluice_forked() ? sluiceExit(context) : 1; }
