package multiline

import (
	"bytes"
	"slices"
)

// startsJava finds the name of an exception, with a message after it or the line's end.
// The traces of .NET and Node.js have the same form.
func startsJava(line []byte) bool {
	for _, ending := range [...]string{"Exception", "Error", "Throwable"} {
		for _, rest, found := bytes.Cut(line, []byte(ending)); found; _, rest, found = bytes.Cut(rest, []byte(ending)) {
			if len(rest) == 0 || rest[0] == ':' || rest[0] == '\r' {
				return true
			}
		}
	}
	return false
}

func continueJava(state State, line []byte) State {
	text, indented := cutIndent(line)
	switch {
	case indented && hasAnyPrefix(text, "at ", "eval at "):
		return javaFrames
	case hasAnyPrefix(text, "Caused by:", "Suppressed:", "nested exception is", "---> "):
		return javaMessage
	case hasAnyPrefix(text, "... ") && (bytes.Contains(text, []byte(" more")) || bytes.Contains(text, []byte(" omitted"))):
		return javaFrames
	case hasAnyPrefix(text, "--- End of "):
		return javaFrames
	case len(text) == 0 && state == javaMessage:
		return javaMessage
	}
	return Closed
}

const pythonHeader = "Traceback (most recent call last):"

func startsPython(line []byte) bool {
	return bytes.HasSuffix(bytes.TrimSuffix(line, []byte("\r")), []byte(pythonHeader))
}

func continuePython(state State, line []byte) State {
	text, indented := cutIndent(line)
	switch {
	case state == pythonFrames && indented:
		return pythonFrames
	case state == pythonFrames && namesException(text):
		return pythonException
	case state != pythonFrames && len(text) == 0:
		return state
	case state == pythonException && hasAnyPrefix(text, "During handling of the above exception", "The above exception was the direct cause"):
		return pythonChained
	case state == pythonChained && string(text) == pythonHeader:
		return pythonFrames
	}
	return Closed
}

// namesException reports whether text is a dotted name, alone or with a colon and a message.
func namesException(text []byte) bool {
	name, _, _ := bytes.Cut(text, []byte(":"))
	return len(name) > 0 && !bytes.ContainsAny(name, " \t(){}[]\"")
}

func startsGo(line []byte) bool {
	if bytes.HasPrefix(line, []byte("fatal error: ")) {
		return true
	}
	for _, rest, found := bytes.Cut(line, []byte("panic")); found; _, rest, found = bytes.Cut(rest, []byte("panic")) {
		if hasAnyPrefix(rest, ": ", " serving ") {
			return true
		}
	}
	return false
}

func continueGo(state State, line []byte) State {
	text, indented := cutIndent(line)
	switch {
	case len(text) == 0 || indented:
		return state
	case hasAnyPrefix(text, "goroutine ") && bytes.HasSuffix(text, []byte("]:")), string(text) == "runtime stack:":
		return goFrames
	case state == goMessage && hasAnyPrefix(text, "[signal "):
		return goMessage
	case state == goFrames && (isGoCall(text) || hasAnyPrefix(text, "created by ", "...")):
		return goFrames
	}
	return Closed
}

// isGoCall reports whether text is like main.(*Server).run(0x1, {0x2, 0x3}).
func isGoCall(text []byte) bool {
	name, _, found := bytes.Cut(text, []byte("("))
	return found && len(name) > 0 && !bytes.ContainsAny(name, " \"") && bytes.HasSuffix(text, []byte(")"))
}

// cutIndent returns a line without its indent, and without the carriage return that a terminal adds.
func cutIndent(line []byte) (text []byte, indented bool) {
	text = bytes.TrimLeft(line, " \t")
	return bytes.TrimSuffix(text, []byte("\r")), len(text) < len(line)
}

func hasAnyPrefix(text []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
	})
}
