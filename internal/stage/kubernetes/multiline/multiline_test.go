package multiline

import (
	"slices"
	"strings"
	"testing"

	"sluice/internal/match/regex"
)

func join(rules Rules, text string) (records []string) {
	var state State
	var search regex.Matcher
	for line := range strings.SplitSeq(text, "\n") {
		var continues bool
		state, continues = rules.Next(state, []byte(line), &search)
		if continues {
			records[len(records)-1] += "\n" + line
		} else {
			records = append(records, line)
		}
	}
	return records
}

var traces = map[string]string{
	"java": `Exception in thread "main" java.lang.IllegalStateException: no stock
	at shop.Cart.add(Cart.java:41)
	Suppressed: java.io.IOException: closed
		at shop.Db.close(Db.java:9)
Caused by: java.sql.SQLException: timeout
	at shop.Db.query(Db.java:17) ~[shop.jar:1.0]
	... 12 common frames omitted
Caused by: java.net.SocketException
	... 3 more`,
	"java without a message": "java.lang.NullPointerException\n\tat shop.Cart.add(Cart.java:41)",
	"node":                   "TypeError: x is not a function\n    at run (/app/index.js:3:9)",
	".net": `System.InvalidOperationException: outer
 ---> System.IO.IOException: inner
   at Shop.Db.Open()
   --- End of inner exception stack trace ---
--- End of stack trace from previous location ---
   at Shop.Main()`,
	"python": `Traceback (most recent call last):
  File "/app/cart.py", line 3, in add
    stock[item] -= 1
    ~~~~~^^^^^^
  File "<frozen runpy>", line 88, in _run_code
KeyError: 'pear'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "/app/cart.py", line 5, in add
    raise OutOfStock
shop.errors.OutOfStock`,
	"go": `panic: runtime error: invalid memory address or nil pointer dereference [recovered]
	panic: again
[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x47b2c1]

goroutine 7 [running]:
github.com/shop/cart.(*Cart).Add(0x0, {0x4a1f20, 0x4})
	/app/cart.go:41 +0x21
...12 frames elided...
created by main.main in goroutine 1
	/app/main.go:9 +0x1a

goroutine 1 gp=0xc000002380 m=nil [chan receive]:
main.main()
	/app/main.go:10 +0x2b`,
	"go server": "2026/01/01 00:00:00 http: panic serving 10.0.0.1:5000: boom\ngoroutine 9 [running]:\nnet/http.(*conn).serve.func1()\n\t/go/server.go:1 +0x1",
	"go fatal":  "fatal error: concurrent map writes\n\ngoroutine 5 [running]:\nmain.f(...)\n\t/app/main.go:4",
}

func TestATraceIsOneRecord(t *testing.T) {
	for name, trace := range traces {
		for _, trace := range []string{trace, strings.ReplaceAll(trace, "\n", "\r\n")} {
			want := []string{"before", trace, trace, "INFO: served (in 3 ms)", "  indented"}
			got := join(Rules{Java: true, Python: true, Go: true}, strings.Join(want, "\n"))
			if !slices.Equal(got, want) {
				t.Errorf("%s: got %q", name, got)
			}
		}
	}
}

func TestOtherLinesStayApart(t *testing.T) {
	for text, rules := range map[string]Rules{
		traces["java"]: {Python: true, Go: true},
		traces["go"]:   {Java: true, Python: true},
		"{\"error\":\"TypeError: x\"}\n\tat home": {Java: true},
		"Errors: 0\n\tat home":                    {Java: true},
		"ValueError: x\nnext line":                {Java: true},
		"don't panic: it works\nmain()":           {Go: true},
		pythonHeader + "\nserver started: ok":     {Python: true},
	} {
		if got := join(rules, text); !slices.Equal(got, strings.Split(text, "\n")) {
			t.Errorf("got %q", got)
		}
	}
}
