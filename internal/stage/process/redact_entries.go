package process

import (
	"bytes"

	"sluice/internal/record"
	"sluice/internal/stage/process/secrets"
)

// This file takes the masker through maps and lists, in which one value may be the key of another.

// visitMap also masks the value in {"name": "DB_PASSWORD", "value": "x"}.
func (m *masker) visitMap(value record.Value, in reach) {
	in.inList = false
	var judged, isSecretEntry bool
	for key, inner := range value.Pairs() {
		isValue := secrets.IsEntryValue(key)
		if isValue && !judged {
			judged, isSecretEntry = true, m.isSecretEntry(value)
		}
		inPair := in
		inPair.secret = in.secret || isValue && isSecretEntry
		m.visitPair(key, inner, inPair)
	}
}

func (m *masker) isSecretEntry(entry record.Value) bool {
	for key, value := range entry.Pairs() {
		name, _ := value.Text()
		if secrets.IsEntryName(key) && m.rules.NamesSecret(name) {
			return true
		}
	}
	return false
}

// visitList also masks the value in ["--password", "x"], in [["password", "x"]], and in Node's
// rawHeaders, where names and values take turns. Other lists, such as ["password", "email"], hold only names.
func (m *masker) visitList(list record.Value, in reach) {
	alternates := in.inList && list.Len() == 2 || string(m.key) == "rawHeaders"
	in.only, in.except, in.inList = m.walker.enterItem(in.only), m.walker.enterItem(in.except), true
	var previous []byte
	index := 0
	for item := range list.Items() {
		text, _ := item.Text()
		mayBeValue := alternates && index%2 == 1 || isFlag(previous) && !isFlag(text)
		inItem := in
		inItem.secret = in.secret || mayBeValue && m.rules.NamesSecret(previous)
		m.visit(item, inItem)
		previous = text
		index++
	}
}

func isFlag(argument []byte) bool { return bytes.HasPrefix(argument, []byte("-")) }
