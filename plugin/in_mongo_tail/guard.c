/* Init starts in C, since after a fork even entering Go may hang. No callback follows a failed Init. */
#include "../../internal/fluentbit/hostapi/host.h"
#include "_cgo_export.h"

int FLBPluginInit(void *plugin) { return sluice_refuse_fork(plugin, "input:mongo_tail") ? 0 : sluiceInit(plugin); }
