package secrets

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"
)

// tokenFormat is a kind of token that is known by how it starts.
type tokenFormat struct {
	prefix  string
	anyCase bool
	// read returns the secret of a token whose prefix lies from start to end, or an empty range.
	read func(f *Finder, start, end int) (secretStart, secretEnd int)
}

// tokenFormats has prefixes that end alike next to each other, since neighbours share a trigger.
var tokenFormats = []tokenFormat{
	{"bearer ", true, (*Finder).readBearer},
	{"bearer%20", true, (*Finder).readBearer},
	{"basic ", true, (*Finder).readBasic},
	{"-----BEGIN", false, (*Finder).readPrivateKey},
	{"hooks.slack.com/services/", false, (*Finder).readWebhook},
	{"hooks.slack.com/workflows/", false, (*Finder).readWebhook},
	{"discord.com/api/webhooks/", false, (*Finder).readWebhook},
	{"api.telegram.org/bot", false, (*Finder).readBotToken},
	{"eyJ", false, (*Finder).readJWT},
	key("AKIA", upper|digit, 16), // AWS
	key("ASIA", upper|digit, 16),
	key("AIza", base64URL, 35), // Google
	key("GOCSPX-", base64URL, 20),
	key("ya29.", nameByte, 20),
	key("SG.", nameByte, 60),   // SendGrid
	key("hvs.", base64URL, 24), // Vault
	key("hvb.", base64URL, 24),
	key("ATATT3", base64URL, 30), // Atlassian
	key("AGE-SECRET-KEY-", alphanumeric, 30),
	key("LTAI", alphanumeric, 16), // Alibaba
	key("ghp_", alphanumeric, 20), // GitHub
	key("gho_", alphanumeric, 20),
	key("ghu_", alphanumeric, 20),
	key("ghs_", alphanumeric, 20),
	key("ghr_", alphanumeric, 20),
	key("github_pat_", base64URL, 22),
	key("dckr_pat_", base64URL, 20),   // Docker Hub
	key("shpat_", hexDigit, 32),       // Shopify
	key("sk_live_", alphanumeric, 16), // Stripe
	key("rk_live_", alphanumeric, 16),
	key("sk_test_", alphanumeric, 16),
	key("rk_test_", alphanumeric, 16),
	key("sntrys_", bearerByte, 32), // Sentry
	key("whsec_", alphanumeric, 24),
	key("npm_", alphanumeric, 30),
	key("hf_", alphanumeric, 30), // Hugging Face
	key("dop_v1_", hexDigit, 40), // DigitalOcean
	key("glsa_", base64URL, 32),  // Grafana
	key("glc_", bearerByte, 32),
	key("glpat-", nameByte, 20), // GitLab
	key("glrt-", nameByte, 20),
	key("gldt-", nameByte, 20),
	key("glptt-", nameByte, 20),
	key("glcbt-", nameByte, 20),
	key("xoxb-", base64URL, 16), // Slack
	key("xoxp-", base64URL, 16),
	key("xoxa-", base64URL, 16),
	key("xoxs-", base64URL, 16),
	key("tskey-", base64URL, 24), // Tailscale
	key("xapp-", base64URL, 30),
	key("pypi-AgE", base64URL, 40),
	{"sk-", false, (*Finder).readModelKey},
}

// key is the format of a prefix followed by at least that many bytes of a set.
func key(prefix string, set class, length int) tokenFormat {
	return tokenFormat{prefix: prefix, read: func(f *Finder, start, end int) (int, int) {
		keyEnd := skip(f.text, end, set)
		if keyEnd-end < length {
			return 0, 0
		}
		return start, trimFullStops(f.text, keyEnd)
	}}
}

func trimFullStops(text []byte, end int) int {
	for text[end-1] == '.' {
		end--
	}
	return end
}

// findToken finds the token whose prefix ends at end, if there is one.
func (f *Finder) findToken(end int) {
	last := toLower(f.text[end-1])
	for i := range tokenFormats {
		format := &tokenFormats[i]
		start := end - len(format.prefix)
		if toLower(format.prefix[len(format.prefix)-1]) != last || start < f.tokenEnd || !format.isPrefix(f.text[start:end]) {
			continue
		}
		if format.prefix[0] == '-' || startsWord(f.text, start) {
			secretStart, secretEnd := format.read(f, start, end)
			f.add(secretStart, secretEnd, Tokens)
			f.tokenEnd = max(f.tokenEnd, secretEnd)
		}
	}
}

func (f *tokenFormat) isPrefix(text []byte) bool {
	return string(text) == f.prefix || f.anyCase && bytes.EqualFold(text, []byte(f.prefix))
}

// readModelKey reads the keys of OpenAI and Anthropic. Their prefix also starts names such as
// sk-prod-eu-west-worker-7d9c8b6f5d, which have no long run of letters and digits and no capitals.
func (f *Finder) readModelKey(start, end int) (int, int) {
	keyEnd := skip(f.text, end, base64URL)
	body := f.text[end:keyEnd]
	isRandom := hasAny(body, upper) || len(body)-skipBack(body, len(body), alphanumeric) >= minLongSecret
	if len(body) < minLongSecret || !isRandom {
		f.tokenEnd = keyEnd
		return 0, 0
	}
	return start, keyEnd
}

// readJWT reads three parts with dots between them, or five if the token is encrypted.
func (f *Finder) readJWT(start, end int) (int, int) {
	const minHeader = 8
	headerEnd := skip(f.text, end, base64URL)
	tokenEnd := trimFullStops(f.text, skip(f.text, headerEnd, nameByte))
	if headerEnd-end < minHeader || tokenEnd == headerEnd {
		f.tokenEnd = headerEnd
		return 0, 0
	}
	return start, tokenEnd
}

// readCredentials returns the range of the word that follows a scheme's name.
func (f *Finder) readCredentials(i int) (start, end int) {
	start = skip(f.text, i, blank)
	end = skip(f.text, start, bearerByte)
	for skipSlash(f.text, end) > end {
		end = skip(f.text, skipSlash(f.text, end), bearerByte)
	}
	for end > start && (f.text[end-1] == '.' || f.text[end-1] == ':') {
		end--
	}
	for byteAt(f.text, end) == '=' {
		end++
	}
	return start, end
}

// wordsAfterBearer are those that are too long to be told from a token by their length.
var wordsAfterBearer = strings.Fields("authentication authorization authenticator credential credentials challenge middleware validation undefined")

// readBearer passes over the words in "Bearer token is missing" and `Bearer realm="api"`.
func (f *Finder) readBearer(_, i int) (int, int) {
	const minLength, longestWord, longestParameter = 6, 8, 16
	start, end := f.readCredentials(i)
	word := f.text[start:end]
	if len(word) < minLength {
		return 0, 0
	}
	isWord := len(word) <= longestWord && is(word[0], letter) && isAll(word[1:], lower) ||
		slices.ContainsFunc(wordsAfterBearer, func(known string) bool { return strings.EqualFold(known, string(word)) })
	isParameter := hasSuffix(word, "=") && len(word) <= longestParameter && !hasAny(word, digit|upper) || hasPrefix(word, "error_")
	if isWord || isParameter || string(word) == "access_token" {
		return 0, 0
	}
	return start, end
}

// readWebhook reads the rest of a URL whose path is its secret.
func (f *Finder) readWebhook(_, i int) (int, int) { return f.readCredentials(i) }

// readBotToken reads a number, a colon and a key, which the name of a method follows.
func (f *Finder) readBotToken(_, i int) (int, int) {
	colon := skip(f.text, i, digit)
	if colon == i || byteAt(f.text, colon) != ':' {
		return 0, 0
	}
	return colon + 1, skip(f.text, colon+1, base64URL)
}

// readBasic takes only base64 that holds text with a colon, since basic is an everyday word.
func (f *Finder) readBasic(_, i int) (int, int) {
	start, end := f.readCredentials(i)
	encoded := bytes.TrimRight(bytes.ReplaceAll(f.text[start:end], []byte(`\`), nil), "=")
	decoded, err := base64.RawStdEncoding.AppendDecode(nil, encoded)
	isControl := func(r rune) bool { return r < ' ' && r != '\n' }
	if err != nil || !bytes.Contains(decoded, []byte(":")) || !utf8.Valid(decoded) || bytes.ContainsFunc(decoded, isControl) {
		return 0, 0
	}
	return start, end
}

// readPrivateKey reads a PEM block up to its last line. One without it takes the rest of its string.
func (f *Finder) readPrivateKey(start, i int) (int, int) {
	const dashes, maxLabel = "-----", 48
	label, _, closed := bytes.Cut(f.text[i:min(len(f.text), i+maxLabel)], []byte(dashes))
	if !closed || !bytes.Contains(label, []byte("PRIVATE KEY")) {
		return 0, 0
	}
	lastLine := dashes + "END" + string(label) + dashes
	f.quotes.advance(f.text, start)
	for ; i < len(f.text); i++ {
		if quote, ends := f.endsString(i); ends {
			return start, quote
		}
		if hasPrefix(f.text[i:], lastLine) {
			return start, i + len(lastLine)
		}
	}
	f.openKey = openKeyTexts
	return start, trimLineEnd(f.text, start, len(f.text))
}

// openKeyTexts reaches past the longest key's lines, with the other fields and records between them.
const openKeyTexts = 20_000

// findKeyLine finds a text that is one line of a private key, as when each line is a record of its own.
func (f *Finder) findKeyLine(text []byte) {
	f.openKey--
	line := bytes.TrimRight(text, "\r\n")
	if hasPrefix(line, "-----END") {
		f.openKey = 0
		return
	}
	const shortest, longest = 64, 76
	isFull := len(line) >= shortest && !bytes.Equal(line, bytes.ToLower(line)) // hexadecimal ids are as long
	if len(line) > longest || !isFull && !bytes.HasSuffix(line, []byte("=")) {
		return
	}
	if _, err := base64.RawStdEncoding.DecodeString(string(bytes.TrimRight(line, "="))); err == nil {
		f.add(0, len(line), Tokens)
	}
}
