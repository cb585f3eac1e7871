package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"sluice/internal/testenv/kubetest"
)

// node is the workload of a job that reads container logs.
type node struct {
	pods  int
	lines lineKind
	// quiet has each pod write linesPerSecond while the agent runs. Otherwise it finds a backlog.
	quiet bool
	// churn is how many pods of a quiet node are replaced each second.
	churn int
}

const (
	linesPerSecond = 10
	// quietWarmUp lets the agent open the files and look up their pods before its CPU counts.
	quietWarmUp = 4 * time.Second
)

func nodeJobs() []job {
	all := []job{
		{name: "node-backlog", node: &node{pods: 48}},
		{name: "node-quiet", node: &node{pods: 110, quiet: true}},
		{name: "node-docker-lines", node: &node{pods: 48, lines: dockerLines}},
		{name: "node-long-lines", node: &node{pods: 48, lines: longLines}},
		{name: "node-stack-traces", node: &node{pods: 48, lines: stackTraces}},
		{name: "node-500-pods", node: &node{pods: 500, quiet: true}},
		{name: "node-pods-come-and-go", node: &node{pods: 110, quiet: true, churn: 2}},
	}
	for i := range all {
		j := &all[i]
		j.work, j.workers, j.scale, j.longer, j.native, j.onDisk = parseJSON, 1, 1, 1, true, true
	}
	return all
}

// startCluster starts the API server that all node jobs share, unless it runs.
func (b *bench) startCluster() (err error) {
	if b.cluster != nil {
		return nil
	}
	b.cluster, err = kubetest.Launch()
	for i := 0; i < namespaces && err == nil; i++ {
		err = b.cluster.CreateNamespace(fmt.Sprint("team-", i), map[string]string{"cost-center": fmt.Sprint("cc-", i)})
	}
	return err
}

// runPod makes a pod on the node, with a name that no other job has used.
func (b *bench) runPod(nodeName string) (kubetest.Pod, error) {
	number := b.podsMade
	b.podsMade++
	pod := kubetest.Pod{
		Node: nodeName, Namespace: fmt.Sprint("team-", number%namespaces), Name: podName(number), Container: "app",
		Labels: map[string]string{"app": fmt.Sprint("web-", number/namespaces), "pod-template-hash": "7d9c8b6f5d"},
	}
	return pod, b.cluster.RunPod(pod)
}

// nodeTrials runs one job's trials, which share its pods and its backlog.
type nodeTrials struct {
	*bench
	job    job
	dir    string
	pods   []kubetest.Pod
	writer logWriter
	// retired are the pods that have been replaced, and not yet deleted.
	retired []kubetest.Pod
}

// prepareNode makes a job's pods and backlog. The caller removes the folder, even after an error.
func (b *bench) prepareNode(j job, accessLines []string) (n *nodeTrials, err error) {
	n = &nodeTrials{bench: b, job: j, writer: logWriter{kind: j.node.lines, accessLines: accessLines}}
	n.dir, err = os.MkdirTemp("", "sluice-bench-node")
	if err := errors.Join(err, b.startCluster()); err != nil {
		return n, err
	}
	if _, err := b.cluster.WriteKubeconfig(n.dir, b.cluster.Addr, kubetest.AdminToken); err != nil {
		return n, err
	}
	for range j.node.pods {
		pod, err := b.runPod(j.name)
		if err != nil {
			return n, err
		}
		n.pods = append(n.pods, pod)
	}
	if j.node.quiet {
		return n, nil
	}
	if err := n.emptyLogs(); err != nil {
		return n, err
	}
	for i := range n.pods {
		if err := n.write(i, max(b.records/j.node.lines.weight()/len(n.pods), 1)); err != nil {
			return n, err
		}
	}
	return n, nil
}

func (n *nodeTrials) logs() string { return filepath.Join(n.dir, "containers") }

func (n *nodeTrials) emptyLogs() error {
	n.writer.records, n.writer.lines = 0, 0
	err := errors.Join(os.RemoveAll(n.logs()), os.Mkdir(n.logs(), 0o700))
	for i := range n.pods {
		err = errors.Join(err, n.write(i, 0))
	}
	return err
}

// write adds records to the log of the pod in that place. Every third pod writes an access log.
func (n *nodeTrials) write(place, records int) error {
	return n.writer.appendTo(filepath.Join(n.logs(), n.pods[place].FileName()), records, place%3 == 0)
}

func (n *nodeTrials) start(contender string, records int) (*agent, error) {
	access := nodeAccess{name: n.job.name, dir: n.dir, logs: n.logs(), cluster: n.cluster}
	return n.launch(n.job, contender, newLedger(n.job, records), func(s setup) map[string]string { return s.onNode(contender, access) })
}

func (n *nodeTrials) trial(contender string) (result, error) {
	if n.job.node.quiet {
		return n.quietTrial(contender)
	}
	started := time.Now()
	a, err := n.start(contender, n.writer.records)
	defer a.close()
	if err == nil {
		err = n.awaitEnd(a, contender)
	}
	if err != nil {
		return result{}, err
	}
	lines := float64(n.writer.lines)
	return result{cpuPerRecord: float64(a.cpu().Microseconds()) / lines, perSecond: lines / time.Since(started).Seconds(), peakMiB: a.peakMiB()}, nil
}

// awaitEnd waits until all records have arrived, and checks them. The null output is done when it is idle.
func (n *nodeTrials) awaitEnd(a *agent, contender string) error {
	if contender == floor {
		for spent := time.Duration(0); spent == 0 || a.cpu()-spent > 30*time.Millisecond; time.Sleep(time.Second) {
			spent = max(a.cpu(), 1)
		}
		return nil
	}
	err := a.Await("the arrival of all records", func() bool { return a.ledger.arrived.Load() == int64(n.writer.records) })
	if err != nil {
		return fmt.Errorf("%d of %d arrived: %w", a.ledger.arrived.Load(), n.writer.records, err)
	}
	return a.ledger.verdict(n.writer.records)
}

func (n *nodeTrials) quietTrial(contender string) (result, error) {
	if err := n.emptyLogs(); err != nil {
		return result{}, err
	}
	const interval = time.Second / linesPerSecond
	warmUp, ticks := int(quietWarmUp/interval), int((quietWarmUp+n.quietTime)/interval)
	a, err := n.start(contender, ticks*len(n.pods))
	defer a.close()
	if err != nil {
		return result{}, err
	}
	begin := time.Now()
	var cpuBefore time.Duration
	for tick := range ticks {
		time.Sleep(time.Until(begin.Add(time.Duration(tick) * interval)))
		if tick == warmUp {
			cpuBefore = a.cpu()
		}
		if err := n.writeTick(tick); err != nil {
			return result{}, err
		}
	}
	time.Sleep(interval)
	lines := float64((ticks - warmUp) * len(n.pods))
	r := result{cpuPerRecord: float64((a.cpu() - cpuBefore).Microseconds()) / lines, perSecond: lines / n.quietTime.Seconds(), peakMiB: a.peakMiB()}
	err = n.awaitEnd(a, contender)
	for _, pod := range n.retired {
		err = errors.Join(err, n.cluster.DeletePod(pod))
	}
	n.retired = nil
	return r, err
}

// writeTick has each pod write a line, after replacing a pod if one is due. A pod is deleted once as many
// have been replaced as in 15 s, since Fluent Bit's filter would find no labels for it any sooner.
func (n *nodeTrials) writeTick(tick int) error {
	if churn := n.job.node.churn; churn > 0 && tick%(linesPerSecond/churn) == 0 {
		place := n.podsMade % len(n.pods)
		pod, err := n.runPod(n.job.name)
		n.retired, n.pods[place] = append(n.retired, n.pods[place]), pod
		if len(n.retired) > 15*churn {
			err = errors.Join(err, n.cluster.DeletePod(n.retired[0]), os.Remove(filepath.Join(n.logs(), n.retired[0].FileName())))
			n.retired = n.retired[1:]
		}
		if err != nil {
			return err
		}
	}
	for i := range n.pods {
		if err := n.write(i, 1); err != nil {
			return err
		}
	}
	return nil
}
