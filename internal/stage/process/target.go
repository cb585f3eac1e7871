package process

import (
	"errors"
	"strings"

	"sluice/internal/config"
	"sluice/internal/record"
)

// Target holds the setting that says where a field processor's result goes.
type Target struct {
	Destination string `key:"destination" alias:"destination_template" doc:"Where the result goes; by default it replaces the field. For a result of several keys, the map that takes them in place of the field's own map. ${field} or $FIELD stands for the field's name."`
}

// isTimestamp reports whether the destination is the record's time.
func (t *Target) isTimestamp() bool {
	path, err := record.ParsePath(t.Destination)
	return err == nil && path.String() == "@timestamp"
}

// sendTo gives the choices their destination, and reports a faulty one on the step's node.
// Without a destination, a result of several keys goes to the map at prefix, if there is a prefix.
func (t *Target) sendTo(at config.Node, choices []fieldChoice, prefix record.Path, makes shape) {
	var d *destinationName
	var err error
	switch {
	case t.Destination != "":
		d, err = parseDestination(prefix, t.Destination)
	case makes == manyKeys && !prefix.IsZero():
		d = newDestinationName(newName(record.Path{}, prefix))
	default:
		return
	}
	if err == nil {
		err = d.name.path.CheckWritable()
	}
	if err == nil && makes == oneValue && d.name.path.IsZero() {
		err = errors.New("must name a field, since the result is one value")
	}
	if err != nil {
		at.Key("destination").Errorf("%v", err)
		return
	}
	for i := range choices {
		choices[i].destination = d.of(&choices[i])
	}
}

// placeholder takes the place of ${field} while a destination is parsed as a field path.
const placeholder = "__sluice_field__"

// destinationName is a name that may hold the placeholder. One without keys is the body.
type destinationName struct {
	name   name
	parts  [][]string // each of the name's own keys, split at the placeholder
	varies bool       // whether it holds the placeholder
}

func parseDestination(prefix record.Path, text string) (*destinationName, error) {
	if text == "." {
		return &destinationName{}, nil
	}
	marked := strings.NewReplacer("${field}", placeholder, "$FIELD", placeholder).Replace(text)
	// Elsewhere ${a} is the field a. Here its writer may as well mean the field's value.
	if strings.Contains(marked, "${") || strings.Contains(marked, "%{") {
		return nil, errors.New("only ${field} can stand in a destination; write a field's name without braces, as in geo.country")
	}
	n, err := parseName(prefix, marked)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), placeholder, "${field}"))
	}
	return newDestinationName(n), nil
}

func newDestinationName(n name) *destinationName {
	d := &destinationName{name: n}
	for _, key := range n.own.Keys() {
		d.parts = append(d.parts, strings.Split(key, placeholder))
		d.varies = d.varies || strings.Contains(key, placeholder)
	}
	return d
}

// of fills in as much of the field's name as the configuration tells: ${field}_n of a.b is a.b_n.
func (d *destinationName) of(c *fieldChoice) *destinationName {
	if !d.varies {
		return d
	}
	const separator = "\x00"
	source := c.name.own.Keys()
	if c.glob != nil {
		source = append(source, placeholder)
	}
	own := strings.ReplaceAll(strings.Join(d.name.own.Keys(), separator), placeholder, strings.Join(source, separator))
	return newDestinationName(newName(d.name.prefix, record.KeyPath(strings.Split(own, separator)...)))
}

// appendKeys appends the destination's own keys for a key that a glob found.
// That key comes from the record, so a dot in it is only a character.
func (d *destinationName) appendKeys(keys [][]byte, found []byte, batch *record.Batch, scratch *[]byte) [][]byte {
	for _, parts := range d.parts {
		key := append((*scratch)[:0], parts[0]...)
		for _, part := range parts[1:] {
			key = append(append(key, found...), part...)
		}
		keys, *scratch = append(keys, batch.Keep(key)), key
	}
	return keys
}
