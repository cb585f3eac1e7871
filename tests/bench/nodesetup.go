package main

import (
	"fmt"

	"sluice/internal/testenv/kubetest"
)

// nodeAccess says where an agent finds a node's logs and its API server.
type nodeAccess struct {
	name    string
	dir     string // holds the files kubeconfig and token
	logs    string
	cluster *kubetest.Cluster
}

// nodeService is the tuning that all contenders share, and that the manifests in build/kubernetes have.
const nodeService = `[SERVICE]
    Flush        0.5
    Grace        1
    Log_Level    warn
    storage.path storage
[INPUT]
    Name              tail
    Path              %s/*.log
    DB                tail.db
    DB.locking        true
    Inotify_Watcher   false
    Read_from_Head    On
    Refresh_Interval  5
    Buffer_Chunk_Size 128K
    Buffer_Max_Size   32M
    File_Cache_Advise Off
    storage.type      filesystem
    storage.pause_on_chunks_overlimit On
`

// onNode returns a contender's files for a node job.
func (s setup) onNode(contender string, access nodeAccess) map[string]string {
	var files map[string]string
	input := "    Tag kube\n    Path_Key file\n    Offset_Key offset\n"
	switch contender {
	case floor:
		files = s.null()
	case native:
		// The kubernetes filter merges the JSON, so the chain needs no parser filter.
		s.work = routeOnly
		files = s.native()
		input = s.nativeNodeInput(access)
	default:
		files = s.sluice()
		multiline := ""
		if s.node.lines == stackTraces {
			multiline = ", multiline: [java, python, go]"
		}
		files["sluice.yaml"] += fmt.Sprintf("kubernetes: {node_name: %s, kubeconfig: %s/kubeconfig, path_key: file, offset_key: offset%s}\n", access.name, access.dir, multiline)
	}
	files["fluent-bit.conf"] = fmt.Sprintf(nodeService, access.logs) + input + files["fluent-bit.conf"]
	return files
}

// nativeNodeInput ends tail's section, and adds the filters that sluice's kubernetes setting stands for.
func (s setup) nativeNodeInput(access nodeAccess) string {
	format := "cri"
	if s.node.lines == dockerLines {
		format = "docker"
	}
	text := "    Tag kube.*\n    multiline.parser " + format + "\n"
	if s.node.lines == stackTraces {
		text += `[FILTER]
    Name                  multiline
    Match                 kube.*
    multiline.key_content log
    multiline.parser      java, python, go
    emitter_storage.type  filesystem
    emitter_mem_buf_limit 8G
`
	}
	return text + access.cluster.Filter(access.dir, access.logs) + "    Merge_Log On\n    Annotations Off\n"
}
