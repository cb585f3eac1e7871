package convert

import (
	"slices"
	"strings"
)

const metadataFilter = "kubernetes_metadata"

// kubernetesMetadata gives no step. Like a source, it is replaced by something that runs before the pipeline's steps.
func kubernetesMetadata(b *block) {
	var carryOver string
	if names := settingNames(b); names != nil {
		carryOver = ", and carry over " + strings.Join(names, ", ")
	}
	b.c.notef(b.Origin, "filter %s: add a [FILTER] with Name kubernetes and Namespace_Labels On to Fluent Bit, "+
		"or set kubernetes: {node_name: NAME} in the pipeline%s", metadataFilter, carryOver)
	b.c.notef(b.Origin, "the metadata is then there before any step; kubernetes.namespace_labels becomes kubernetes_namespace.labels, "+
		"docker.container_id becomes kubernetes.docker_id, and there is no namespace_id, container_image_id or master_url")
	b.skipRest()
}

// checkMetadataSurvives reports the filters before a kubernetes_metadata that would now remove what it attached later.
func (c *converter) checkMetadataSurvives(metadata *rule, tag string) {
	removes := func(s step) bool { return slices.Contains(s.writes, anyKey) || slices.Contains(s.writes, "kubernetes") }
	for _, r := range metadata.before {
		c.work++
		if slices.ContainsFunc(r.stepsByTag[tag], removes) && r.pattern.Overlaps(metadata.pattern) {
			c.errorf(r.Origin, "this filter may remove the Kubernetes metadata, which is now attached before it and not at %s; keep that key", metadata.Origin)
		}
	}
}
