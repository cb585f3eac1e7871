package record

import "strings"

// ContainerLog is what the name of a container's log file says.
type ContainerLog struct {
	Namespace, Pod, Container string
	ContainerID               string // only for a file in /var/log/containers
	PodID                     string // only for a file in /var/log/pods
}

const containerIDLength = 64

// ParseContainerLog reads the path of a log file in either of the kubelet's layouts, or the tag that
// Fluent Bit's tail input makes of it by putting dots for slashes:
//
//	/var/log/containers/<pod>_<namespace>_<container>-<container id>.log
//	/var/log/pods/<namespace>_<pod>_<pod id>/<container>/<restarts>.log
//
// A pod's name may have dots. So in a tag, it starts after the first "containers.", and only without
// that after the last dot. The result's strings are parts of pathOrTag.
func ParseContainerLog(pathOrTag string) (log ContainerLog, ok bool) {
	name, isLog := strings.CutSuffix(pathOrTag, ".log")
	if !isLog {
		return ContainerLog{}, false
	}
	separator := "."
	if strings.Contains(name, "/") {
		separator = "/"
	}
	log, ok = parseContainersLayout(name, separator)
	if !ok {
		log, ok = parsePodsLayout(name, separator)
	}
	if !ok || !isName(log.Namespace, "-") || !isName(log.Container, "-") || !isName(log.Pod, "-.") {
		return ContainerLog{}, false
	}
	return log, true
}

func parseContainersLayout(name, separator string) (log ContainerLog, ok bool) {
	name, log.ContainerID = cutLast(name, "-")
	name, log.Container = cutLast(name, "_")
	name, log.Namespace = cutLast(name, "_")
	_, log.Pod, _ = strings.Cut(name, "containers.")
	if separator == "/" || !isName(log.Pod, "-.") {
		_, log.Pod = cutLast(name, separator)
	}
	return log, len(log.ContainerID) == containerIDLength && isName(log.ContainerID, "")
}

func parsePodsLayout(name, separator string) (log ContainerLog, ok bool) {
	name, restarts := cutLast(name, separator)
	name, log.Container = cutLast(name, separator)
	name, log.PodID = cutLast(name, "_")
	name, log.Pod = cutLast(name, "_")
	name, log.Namespace = cutLast(name, separator)
	_, folder := cutLast(name, separator)
	isNumber := restarts != "" && strings.Trim(restarts, "0123456789") == ""
	return log, folder == "pods" && isNumber && isName(log.PodID, "-")
}

// cutLast splits text at its last separator. Without one, all of text comes after it.
func cutLast(text, separator string) (before, after string) {
	at := strings.LastIndex(text, separator)
	if at < 0 {
		return "", text
	}
	return text[:at], text[at+len(separator):]
}

// isName reports whether text is made of lower-case letters, digits and the given punctuation.
func isName(text, punctuation string) bool {
	for _, c := range []byte(text) {
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && strings.IndexByte(punctuation, c) < 0 {
			return false
		}
	}
	return text != ""
}
