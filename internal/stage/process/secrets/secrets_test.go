package secrets

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"sluice/internal/testenv/property"
)

func rulesOf(kinds ...Kind) *Rules {
	rules := new(Rules)
	for _, kind := range kinds {
		rules.Kinds[kind] = true
	}
	return rules
}

func usualRules() *Rules { return rulesOf(SecretKeys, URLCredentials, Tokens, Email, Card) }

// rewrite puts what replace returns in the place of each secret.
func rewrite(t testing.TB, rules *Rules, text string, replace func(Span) string) string {
	spans, err := NewFinder(rules).Find([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	var result strings.Builder
	done := 0
	for _, span := range spans {
		if span.Start < done || span.End <= span.Start {
			t.Fatalf("%q: the spans %v are out of order", text, spans)
		}
		result.WriteString(text[done:span.Start] + replace(span))
		done = span.End
	}
	return result.String() + text[done:]
}

func mask(t testing.TB, rules *Rules, text string) string {
	return rewrite(t, rules, text, func(span Span) string { return span.Quote + "X" + span.Quote })
}

var unmark = strings.NewReplacer("«", "", "»", "")

// check wants exactly the parts between « and » to be found, and to be of the kind.
func check(t *testing.T, rules *Rules, kind Kind, marked ...string) {
	t.Helper()
	for _, want := range marked {
		text := unmark.Replace(want)
		got := rewrite(t, rules, text, func(span Span) string {
			if span.Kind != kind {
				t.Errorf("%s: found %s", want, span.Kind)
			}
			return "«" + text[span.Start:span.End] + "»"
		})
		if got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

var pairCases = []string{
	`password=«hunter2»`, `user=ann PASSWORD=«hunter2» ok=1`, `db.passwd = «hunter2» next`, `PGPASSWORD=«x» psql`,
	`password="«two words»" a=1`, `password='«it's two»' a=1`, `password="«a\"b»" a=1`, `password="«never closed»` + "\n",
	`password=«p&ss;w0,rd!» a=1`, `password=«a"b\c»`, `password= «hunter2»`, `password=«[a]b» c`,
	`GET /login?user=ann&password=«a%20b,c=d»&next=/home HTTP/1.1`, `/cb#access_token=«abc»&type=x`, `/a?api_key=«abc»#top`,
	`"GET /?token=«abc»" 200`, `user[password]=«x»&a=1`, `user%5Bpassword%5D=«x»&a=1`, `next=%2Fa%3Ftoken%3D«abc»%26b%3D1&c=2`,
	`q=%7B%22password%22%3A%22«abc»%22%7D`, `Server=db;Pwd=«abc»;Timeout=5`, `User(name=ann, password=«abc»)`, `{User:ann Password:«abc»}`,
	`Authorization: «Bearer abc» status=200`, "Host: a\r\nAuthorization: «Basic YTpi»\r\nAccept: */*", `authorization=«Token abc»`,
	`Authorization: «Digest username="ann", response="abc"»` + "\nHost: a", `Proxy-Authorization: «Custom abc»`,
	`Authorization: «AWS4-HMAC-SHA256 Credential=a/b, Signature=c»`, `curl -H 'X-Api-Key: «abc»' http://a`, `curl -H "X-Auth-Token: «abc»" a`,
	`Cookie: «a=1; session=abc; b=2» status=200`, `Set-Cookie: «id=abc; Path=/; HttpOnly»`, `map[Authorization:«[Bearer abc]» Host:[a]]`,
	`password: «correct horse battery»` + "\nuser: ann", `password: «abc» user: ann`, `login with password: «abc» failed`, `API key: «abc»`,
	`{"password":"«abc»","n":1}`, `{"Password" : "«a\\»", "n": "b"}`, `{'api_key': '«abc»', 'n': 1}`, `{"token"=>"«abc»"}`, `{:secret=>"«abc»"}`,
	`{\"clientSecret\":\"«a\\\"b»\",\"n\":1}`, `{"m":"{\"b\":\"{\\\"token\\\":\\\"«abc»\\\"}\"}"}`, `cut","password":"«abc»"}`,
	`{"m":"token=«abc»\nnext","n":1}`, `{"m":"token=«a\"b»"}`, `{"m":"password=\"«a b»\" c"}`, `{"u":"/?token=«abc»\u0026b=1"}`,
	`{"secrets":«["a","]"]»,"n":1}`, `{"credentials":«{"a":{"b":"}"}}»}`, `{"passcode":«1234»}`, `5" disk, password="«abc»"`,
	`password_confirmation=«a» password2=«b» db_pass=«c» SECRET_KEY_BASE=«d» aws_secret_access_key=«e»`,
	`mysql --password «abc» --user ann --token=«def»`, `<user>ann</user><ns:Password>«a b»</ns:Password>`,
	"\x1b[36mpassword\x1b[0m=«abc» a", "\x1b[3mtoken\x1b[0m\x1b[2m=\x1b[0m«abc»", `?sv=1&sig=«abcdefghijklmnopqrstuvwxyz%3D»&a=1`,
	`http://host:80,password=«abc»`, `Authorization: «abc123» status=200`, `Authorization: «Abc123» status=200`,
	`curl -H "Authorization: «token abc»" a`, "token:\t«abc»", "`password` = '«a»', token=`«a b»` c", `/a;jsessionid=«abc»?b=1`, `?a=1&amp;token=«abc»&amp;b=2`,
	`{'password': b'«a b»'}`, `User { password: Some("«a b»") }`, `["password"]=> string(3) "«a b»"`, `if token == "«abc»" {`, `/cb?code=«abcdefghij0123456789»&state=1`,
	`HMAC_KEY=«a» SMTP_PASSWORD_PROD=«b»`, `<wsse:Password Type="a#b">«abc»</wsse:Password>`, `<password><![CDATA[«a<b»]]></password>`,
	// Escaped punctuation.
	`{\x22password\x22:\x22«a b»\x22,\x22n\x22:1}`, `{&quot;token&quot;:&quot;«abc»&quot;}`, `{\u0022token\u0022:\u0022«abc»\u0022}`,
	`{"u":"/?a\u003d1\u0026token\u003d«abc»\u0026b\u003d2"}`, `{"x":"\u003cpassword\u003e«abc»\u003c/password\u003e"}`,
	// Keys that are written as values.
	`[{"name":"DB_PASSWORD","value":"«a»"},{"name":"HOST","value":"b"}]`, `<add key="ApiKey" value="«abc»"/>`, `EnvVar{Name:DB_PASSWORD,Value:«abc»,ValueFrom:nil}`,
	"- name: API_TOKEN\n  value: «abc»\n", `[("Host", "a"), ("X-Api-Key", "«abc»")]`, `[(b'cookie', b'«a=1»')]`, `[["password", "«abc»"], ["id", 1]]`,
	`usage: <token> password=«abc»`, `bad token "token=«abc»"`,
	// Commands.
	`["psql","--password","«abc»","--token","--debug"]`, `app -password «abc» -v`, `curl -s -u ann:«abc» http://a`, `curl --user 'ann:«a b»' a`, `mysql -uroot -p«abc» shop`,
	`CREATE USER ann WITH PASSWORD '«a b»';`, `ALTER USER ann IDENTIFIED BY '«abc»'`, `no login for "ann" with password "«abc»"`, `bad token "«abcdefghij0123456789»"`,
}

func TestPairs(t *testing.T) { check(t, usualRules(), SecretKeys, pairCases...) }

var urlCases = []string{
	`postgres://ann:«hunter2»@db.example.com:5432/shop?ssl=true`, `redis://:«abc»@cache`, `amqp://ann:«p@ss:w»@mq.example.com/`,
	`mongodb://ann:«a/b#c»@db1:1,db2:2/x`, `https://gitlab-ci-token:«abc»@git.example.com/a.git`, `{"u":"https:\/\/ann:«abc»@example.com\/"}`,
	`ann:«abc»@tcp(db:3306)/shop`, `ftp://ann:«123456»@example.com`, `https://«0123456789abcdef0123456789abcdef»@sentry.example/42`,
	`jdbc:oracle:thin:scott/«tiger»@db:1521/orcl`, `?next=redis%3A%2F%2Fann%3A«abc»%40cache%2F0`,
}

func TestURLs(t *testing.T) { check(t, usualRules(), URLCredentials, urlCases...) }

// The tokens are put together here, so that scanners for leaked keys pass over this file.
var (
	random     = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
	pemBlock   = "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIabc\ndef==\n-----END RSA PRIVATE KEY-----"
	tokenCases = []string{
		`sent Bearer «abc.DEF-123~+/==» to it`, `bearer «` + random + `».`, `with Basic «YW5uOmh1bnRlcjI=» once`, `h=Bearer%20«abc123def»&a`,
		`«eyJ` + `hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln-_x».`, `line\n«eyJ` + `hbGciOiJub25lIn0.e30».`,
		"key «" + pemBlock + "» read", `{"k":"«` + strings.ReplaceAll(pemBlock, "\n", `\n`) + `»\n"}`, `{"k":"«` + pemBlock[:31] + `\nMII»","n":1}`,
		`«AKIA` + `IOSFODNN7EXAMPLE», ok`, `(«ghp_` + random + `»)`, `https://«ghs_` + random + `»@github.com/a`, `«sk-` + `proj-` + random + `»`,
		`https://api.telegram.org/` + `bot12:«` + random + `»/getMe`, `https://discord.com/api/` + `webhooks/«1/abc» a`,
		`Bearer «abcdefghijkl» a`, `https://hooks.slack.com/` + `services/«T0/B0/abc» a`,
		`«xoxb-` + `123-456-` + random + `»`, `«glpat-` + random + `».`, `key=«AIza` + random[:35] + `»&a=1`,
	}
)

func TestTokens(t *testing.T) {
	check(t, usualRules(), Tokens, tokenCases...)
	if trigger.used > 64 {
		t.Fatalf("the triggers need %d bits", trigger.used)
	}
	for _, format := range tokenFormats[9:] {
		token := "«" + format.prefix + strings.Repeat("A1", 32) + "»"
		check(t, usualRules(), Tokens, token, "a "+token+" b")
	}
}

var emailCases = []string{
	`«ann@example.com»`, `to <«ann.o'neil+x@mail.example.co.uk»>.`, `user=«a_1@example.org», '«b@example.org»'`, `mailto:«ann@example.com».`,
	`?to=«ann%2Bx%40example.com»&a=1`, `"a\n«ann@example.com»\u003e \u003c«bo@example.com»"`, `«jürgen@müller.example»`, `请联系«ann@example.com»谢谢`,
	`/users/«ann@example.com»/orders`, "\x1b[1m«ann@example.com»",
}

func TestEmail(t *testing.T) { check(t, usualRules(), Email, emailCases...) }

var cardCases = []string{
	`«4111111111111111»`, `card «4111 1111 1111 1111» 123`, `«5555-5555-5555-4444».`, `n=«378282246310005»,`, `«3782 822463 10005»`, `«4222222222222»`,
	`in 2024 «6011 1111 1111 1117»`, `«30569309025904» «3530111333300000»`, `«2223003122003222»`, `card_«6200000000000005»`, `[«4111111111111111»] paid`,
	`cc=«4111+1111+1111+1111»&a=1`, `cc=«4111%201111%201111%201111»`, "«4111\u00a01111\u00a01111\u00a01111»",
}

func TestCards(t *testing.T) { check(t, usualRules(), Card, cardCases...) }

func TestAddresses(t *testing.T) {
	check(t, rulesOf(IP), IP,
		`«192.0.2.1» - «10.0.0.1»:80, «10.0.0.2».`, `http://«192.0.2.1»/a «10.0.0.0»/8`, `[«2001:db8::1»]:443 «::1» «fe80::1»%eth0`, `«::ffff:192.0.2.1»:35606`,
		`source:«2001:db8:0:0:0:0:0:1»: refused`, `id:«192.0.2.1»`, `"a\n«192.0.2.1» \n«2001:db8::2»"`, `/«192.0.2.1»:80`,
		`v1.2.3.4 1.2.3.4.5 999.1.1.1 1.2.3 Chrome/120.0.0.0`, `12:30:45 00:1a:2b:3c:4d:5e std::vector Face::add ::`)
	check(t, usualRules(), IP, `192.0.2.1`)
}

func TestWhatIsNoSecretStays(t *testing.T) {
	check(t, usualRules(), KindCount,
		`max_tokens=100 token_count=3 tokens=5 password_policy=strict secret_name=db token_type=x bypass=1 compass=n author=ann`,
		`password= user=ann`, `password="" token=null`, `{"has_password":true,"token":null,"secrets":[],"m":"enter password:","n":"a"}`,
		`--- PASS: TestRoutes`, `auth: user logged in`, `{"auth":{"method":"oidc"}}`, `sig=9`, `install python3-jwt:all`, `open /etc/passwd: denied`, `auth::token::refresh`,
		`cannot refresh token: connection refused`, `invalid password: too short`, `--password-stdin --no-password db --token --debug`, `usage: <token> <b>x</b>`,
		`cannot get token: oauth2: cannot fetch token: 401 Unauthorized`, `bad token: jwt expired`, `Authorization: token is missing`, `denied (using password: YES)`,
		`TTY=pts/0 ; PWD=/home/ann ; USER=root`, `SET password = $1 WHERE token = ?`, `if (token == null) {`, `token_type=Bearer expires_in=3600`, `/a?code=404`, `--token is required`, `mysql-operator -port 3306`,
		`ghcr.io/bitnami/sealed-secrets:0.24.0 system:serviceaccount:external-secrets:default`, `secret "db" not found`, `Unexpected token '<'`,
		`required: ["password","email"]`, `INSERT INTO users ("password", "email")`, `[{"name":"token"},{"value":1}]`, `docker run -u 1000:1000 -p80:80 mysql -p shop`,
		`core@7.0.0-beta.rc rabbit@mq-0.mq.shop.svc.cluster.local aes128-gcm@openssh.com ssh://deploymentserviceaccount@host`,
		`time_to_first_token=0.12 dd.trace_id=4111111111111111 {\"orderId\": \"4111111111111111\"}`,
		`Bearer token is missing`, `bearer authentication failed`, `Bearer realm="api"`, `Basic authentication failed`, `basic settings`, `task-0123456789abcdefghijklmnop`, `sk-prod-eu-west-worker-7d9c8b6f5d`,
		`ASIAN npm_config_registry eyJhbGciOiJIUzI1NiJ9`, "-----BEGIN CERTIFICATE-----\nMII\n-----END CERTIFICATE-----",
		`http://token:8080/a https://example.com:8443/@ann/a:b@c ssh://deploy@host.example.com/a http://[::1]/a@b git@github.com:a/b.git`,
		`logo@2x.png react@18.2.0 nginx@sha256:abc getty@tty1.service root@localhost @ann a@b.c`,
		`order 4111111111111112 at 1700000000000 1700000000000000000 2026-01-01 12:00:00.123456`, `0.4111111111111111 4111111111111111.5 a4111111111111111 4111111111111111f`,
		`41111111111111110000 41111111-1111-1111-1111-111111111111 4bf92f3577b34da6a3ce929d0e0e4736 v1.2.3 9111111111111110`)
}

func TestOnlyChosenKindsAreFound(t *testing.T) {
	const text = `token=a http://u:b@h AKIA` + `IOSFODNN7EXAMPLE c@example.com 4111111111111111 192.0.2.1`
	for kind := range Pattern {
		spans, _ := NewFinder(rulesOf(kind)).Find([]byte(text))
		if len(spans) != 1 || spans[0].Kind != kind {
			t.Errorf("%s: got %v", kind, spans)
		}
	}
}

func TestOwnKeys(t *testing.T) {
	rules := rulesOf()
	for _, key := range []string{"SSN", "date_of_birth", "x-shop-*"} {
		if err := rules.AddKey(key); err != nil {
			t.Fatal(err)
		}
	}
	for _, key := range []string{"user.ssn", "ssn|dob", "^ssn", "/ssn/", "$ssn"} {
		if rules.AddKey(key) == nil {
			t.Errorf("%s loads, and would find nothing", key)
		}
	}
	check(t, rules, SecretKeys, `ssn=«1» userSsn=«2» lessn=3 {"dateOfBirth":"«4»"} X-Shop-Id: «5» password=6`)
}

func TestBareJSONValuesAreQuoted(t *testing.T) {
	for text, want := range map[string]string{
		`{"pwd":1234,"n":4111111111111111}`:           `{"pwd":"X","n":"X"}`,
		`["a",4111111111111111,-4111111111111111]`:    `["a","X","X"]`,
		`[4111111111111111]`:                          `["X"]`,
		`got {"m":"{\"n\":[4111111111111111]}"} back`: `got {"m":"{\"n\":[\"X\"]}"} back`,
		`{\"secret\":{\"a\":1}}`:                      `{\"secret\":\"X\"}`,
		`{"m":"cards [4111111111111111]"}`:            `{"m":"cards [X]"}`,
	} {
		if got := mask(t, usualRules(), text); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func allCases() []string {
	var all []string
	for _, cases := range [][]string{pairCases, urlCases, tokenCases, emailCases, cardCases} {
		all = append(all, cases...)
	}
	return all
}

func quote(text string) string {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // text always encodes
	return strings.TrimSpace(quoted.String())
}

// TestEscapingChangesNothing puts each case into JSON, and that into JSON again.
func TestEscapingChangesNothing(t *testing.T) {
	for _, marked := range allCases() {
		text := unmark.Replace(marked)
		want := mask(t, usualRules(), text)
		for level := range 2 {
			text, want = `{"m":`+quote(text)+`,"n":1}`, `{"m":`+quote(want)+`,"n":1}`
			got := mask(t, usualRules(), text)
			// Where a value runs to the end of the text, it may take the line end with it.
			if got != want && got != strings.Replace(want, `X`+strings.Repeat(`\`, 1<<level)+`n`, "X", 1) {
				t.Errorf("\n got %s\nwant %s", got, want)
			}
		}
	}
}

func TestJSONStaysValid(t *testing.T) {
	pieces := []string{
		"password", "token", "Authorization", "Cookie", "Bearer ", "=", ":", ": ", `"`, `'`, `\`, "\n", " ", ",", ";", "&", "{", "}", "[", "]", "<", ">", "</", "é",
		"abc123", "ann@example.com", "@", "http://u:", "/", "4111111111111111", "--", "%3D", pemBlock[:31], "@tcp(", "\x1b[0m", "::1",
		`\x22`, "&quot;", `\u003d`, "%40", "`", "name=", " value", "curl -u ", "mysql -p", "<password>", "<![CDATA[", "]]>", "Some(", "\t", "jdbc:oracle:", "[[", `",`,
	}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 8), func(parts []string) string { return strings.Join(parts, "") })
	var value func(t *rapid.T, depth int) any
	value = func(t *rapid.T, depth int) any {
		switch rapid.IntRange(0, min(2+3*depth, 5)).Draw(t, "kind") {
		case 0:
			return 4111111111111111
		case 1, 2:
			return text.Draw(t, "text")
		case 3:
			return []any{value(t, depth-1), value(t, depth-1)}
		case 4:
			inner, _ := json.Marshal(value(t, depth-1))
			return string(inner)
		}
		return map[string]any{text.Draw(t, "key"): value(t, depth-1), "password": value(t, depth-1)}
	}
	rules := rulesOf(SecretKeys, URLCredentials, Tokens, Email, Card, IP)
	property.Check(t, func(rt *rapid.T) {
		for range 20 {
			encoded, _ := json.Marshal(map[string]any{text.Draw(rt, "key"): value(rt, 3)})
			if got := mask(t, rules, string(encoded)); !json.Valid([]byte(got)) {
				rt.Fatalf("%s\nbecame %s", encoded, got)
			}
		}
	})
}

func FuzzFind(f *testing.F) {
	for _, marked := range allCases() {
		f.Add(unmark.Replace(marked))
	}
	rules := rulesOf(SecretKeys, URLCredentials, Tokens, Email, Card, IP)
	f.Fuzz(func(t *testing.T, text string) {
		mask(t, rules, text)
		for _, document := range []string{`{"m":` + quote(text) + `}`, `{"m":` + text + `}`} {
			if got := mask(t, rules, document); json.Valid([]byte(document)) && !json.Valid([]byte(got)) {
				t.Errorf("%s\nbecame %s", document, got)
			}
		}
	})
}

// BenchmarkGrowth repeats what starts a closer look. The time for each byte must not grow with the text.
func BenchmarkGrowth(b *testing.B) {
	rules := rulesOf(SecretKeys, URLCredentials, Tokens, Email, Card, IP)
	for _, piece := range []string{
		"eyJ-", "sk-a-", "a://a:x/", "token=", "token=[", "token: no ", `token="`, `\`, "a@", "a.a@a.", "4111 ", "--a", "token>", "<token>", "1.", "1:", "Bearer ",
		"basic a", "sig=a,", "token=a,a", "Cookie: a; ", "1=", "-----BEGIN ", "[ ", "@tcp(", "4111111111111111-",
		`\x22`, "<token><![CDATA[", `"token",`, "token '", "curl -u ", "value=",
	} {
		for _, size := range []int{10_000, 100_000} {
			b.Run(fmt.Sprintf("%s/%d", piece, size), func(b *testing.B) {
				text, finder := []byte(strings.Repeat(piece, size/len(piece))+" token=a"), NewFinder(rules)
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					_, _ = finder.Find(text) // only patterns can fail
				}
			})
		}
	}
}

func TestTheLinesOfAPrivateKeyThatComeOneByOne(t *testing.T) {
	finder, full := NewFinder(usualRules()), strings.Repeat("aB3/", 16)
	for i, c := range []struct {
		text   string
		secret bool
	}{
		{full, false}, {"-----BEGIN " + "PRIVATE KEY-----\n", true}, {"stdout", false}, {full + "\n", true}, {strings.Repeat("0a", 32), false},
		{full + "aB3/aB", true}, {"aB3/aQ==", true}, {"-----END PRIVATE KEY-----", false}, {full, false},
	} {
		if spans, err := finder.Find([]byte(c.text)); err != nil || (len(spans) > 0) != c.secret {
			t.Errorf("text %d, %q: found %v, %v", i, c.text, spans, err)
		}
	}
}
