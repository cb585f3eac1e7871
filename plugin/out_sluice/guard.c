/*
 * After the fork of Daemon On, even entering Go may hang. So every callback that can follow that fork
 * starts in C: Init, which then fails, and the two with which the host cleans up.
 */
#include "../../internal/fluentbit/hostapi/host.h"
#include "_cgo_export.h"

int FLBPluginInit(void *plugin)
{
    return sluice_refuse_fork(plugin, "output:sluice") ? 0 : sluiceInit(plugin);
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

void FLBPluginUnregister(void *definition)
{
    if (!sluice_forked()) {
        sluiceUnregister(definition);
    }
}
