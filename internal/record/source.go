package record

import "github.com/tinylib/msgp/msgp"

// Source is where records came from: the tag of their chunk, before any route changed it. No step can
// edit it, so log text cannot forge what it says. It never changes, and may outlive a batch.
type Source struct {
	tag Tag
	// names are the namespace, pod and container, or nil if the tag is not a container log's.
	names [3]Value
}

// NewSource returns the source of the records that arrived with tag.
func NewSource(tag Tag) *Source {
	source := &Source{tag: tag}
	if container, ok := ParseContainerLog(tag.Text); ok {
		memory := make([]byte, 0, len(tag.Text))
		for i, name := range [...]string{container.Namespace, container.Pod, container.Container} {
			start := len(memory)
			memory = msgp.AppendString(memory, name)
			source.names[i] = memory[start:len(memory):len(memory)]
		}
	}
	return source
}

// Tag returns the tag that the records arrived with. It is empty for a nil Source.
func (s *Source) Tag() Tag {
	if s == nil {
		return Tag{}
	}
	return s.tag
}

// NamesContainer reports whether the tag is that of a container's log file. If not, nothing that an
// output looks up depends on the Source, and it need not be stored with a record.
func (s *Source) NamesContainer() bool { return s != nil && s.names[0] != nil }

// containerName returns what the metadata has for the nth name, or else what the tag says.
func (s *Source) containerName(n pathKind, inMetadata Value) Value {
	if inMetadata.Kind() > Nil {
		return inMetadata
	}
	return s.names[n]
}
