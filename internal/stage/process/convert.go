package process

import (
	"bytes"
	"errors"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"sluice/internal/config"
	"sluice/internal/record"
)

type convertSettings struct {
	Common
	Source
	Target
	Parsing
	To        string `key:"to" enum:"int,float,bool,string,ip" doc:"The type to convert to."`
	ClassName string `key:"class_name" enum:"java.lang.Integer,java.lang.Long,java.lang.Short,java.lang.Byte,java.lang.Double,java.lang.Float,java.lang.Boolean,java.lang.String,java.net.InetAddress" doc:"LogHub's spelling of to. A number must fit the class's range."`
}

// conversion makes a value of one type. It may use scratch, and returns nil with an error.
type conversion func(f *field, scratch *[]byte) (record.Value, error)

func (s *convertSettings) build(*Shared) func() worker {
	if s.At.Has("to") == s.At.Has("class_name") {
		s.At.Errorf("needs either to or className; LogHub's default is to: string")
	}
	convert := map[string]conversion{
		"int": toInteger(64), "java.lang.Long": toInteger(64), "java.lang.Integer": toInteger(32),
		"java.lang.Short": toInteger(16), "java.lang.Byte": toInteger(8),
		"float": toFloat(64), "java.lang.Double": toFloat(64), "java.lang.Float": toFloat(32),
		"bool": toBool, "java.lang.Boolean": toBool,
		"string": toString, "java.lang.String": toString,
		"ip": toAddress, "java.net.InetAddress": toAddress,
	}[s.To+s.ClassName]
	takesLists := s.To == "string" || s.ClassName == "java.lang.String"
	return fieldWorkers(&s.Common, &s.Source, &s.Target, oneValue, func() fieldWorker {
		return &converter{convert: convert, takesLists: takesLists}
	})
}

type converter struct {
	convert    conversion
	takesLists bool // whether a list is one value to it
	scratch    []byte
}

func (c *converter) apply(f *field) error {
	if c.takesLists {
		return c.convertOne(f)
	}
	return f.eachItem(c.convertOne)
}

func (c *converter) convertOne(f *field) error {
	value, err := c.convert(f, &c.scratch)
	f.set(value)
	return err
}

var (
	errNotInteger   = errors.New("not a whole number")
	errNotNumber    = errors.New("not a number")
	errOutOfRange   = errors.New("the number is out of range")
	errNotBool      = errors.New("not true or false")
	errNotIPAddress = errors.New("not an IP address")
)

// trimmedText returns a string that lives as long as the value.
func trimmedText(value record.Value) (string, bool) {
	text, ok := value.Text()
	return view(bytes.TrimSpace(text)), ok
}

// integerOf never rounds.
func integerOf(value record.Value) (int64, error) {
	if text, ok := trimmedText(value); ok {
		n, err := strconv.ParseInt(text, 10, 64)
		return n, numberError(err, errNotInteger)
	}
	if n, ok := value.Int(); ok {
		return n, nil
	}
	switch x, isFloat := value.Float(); {
	case value.Kind() == record.Integer, x < -(1 << 63), x >= 1<<63:
		return 0, errOutOfRange
	case isFloat && x == math.Trunc(x):
		return int64(x), nil
	}
	return 0, errNotInteger
}

// numberError replaces strconv's errors, which quote the text.
func numberError(err, malformed error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, strconv.ErrRange):
		return errOutOfRange
	}
	return malformed
}

func toInteger(bits int) conversion {
	return func(f *field, _ *[]byte) (record.Value, error) {
		n, err := integerOf(f.value)
		if err != nil {
			return nil, err
		}
		if beyond := n >> (bits - 1); beyond != 0 && beyond != -1 {
			return nil, errOutOfRange
		}
		return f.batch.NewInt(n), nil
	}
}

func floatOf(value record.Value) (float64, error) {
	// Go would also read NaN, Inf, hexadecimal and underscores.
	if text, ok := trimmedText(value); ok && isDecimal(text) {
		x, err := strconv.ParseFloat(text, 64)
		return x, numberError(err, errNotNumber)
	}
	if n, ok := value.Uint(); ok {
		return float64(n), nil
	}
	if n, ok := value.Int(); ok {
		return float64(n), nil
	}
	if x, ok := value.Float(); ok && !math.IsNaN(x) {
		return x, nil
	}
	return 0, errNotNumber
}

// isDecimal reports whether text has only the characters of a decimal number.
func isDecimal(text string) bool { return strings.TrimLeft(text, "0123456789+-.eE") == "" }

// toFloat checks the range of a 32-bit float but does not round to one, so that 0.1 stays 0.1.
func toFloat(bits int) conversion {
	return func(f *field, _ *[]byte) (record.Value, error) {
		x, err := floatOf(f.value)
		if err != nil {
			return nil, err
		}
		if math.IsInf(x, 0) || bits == 32 && math.IsInf(float64(float32(x)), 0) {
			return nil, errOutOfRange
		}
		return f.batch.NewFloat(x), nil
	}
}

func toBool(f *field, scratch *[]byte) (record.Value, error) {
	*scratch = f.value.AppendText((*scratch)[:0])
	truth, err := config.ParseBool(view(bytes.TrimSpace(*scratch)))
	if err != nil {
		return nil, errNotBool
	}
	return f.batch.NewBool(truth), nil
}

func toString(f *field, scratch *[]byte) (record.Value, error) {
	if f.value.Kind() == record.String {
		return f.value, nil
	}
	*scratch = f.value.AppendText((*scratch)[:0])
	return f.batch.NewText(*scratch), nil
}

// toAddress gives an address its canonical spelling. Unlike Java, it never looks up a name.
func toAddress(f *field, scratch *[]byte) (record.Value, error) {
	text, _ := trimmedText(f.value)
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	address, err := netip.ParseAddr(text)
	if err != nil {
		return nil, errNotIPAddress
	}
	*scratch = address.Unmap().AppendTo((*scratch)[:0])
	return f.batch.NewText(*scratch), nil
}
