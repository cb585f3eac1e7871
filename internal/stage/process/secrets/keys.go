package secrets

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/gobwas/glob"
)

// keyStrength says how surely a key names a secret, and so which of its values are taken for one.
type keyStrength uint8

const (
	noSecret keyStrength = iota
	// ifLong keys also name harmless things, as sig does in sig=9. Only long text is a secret.
	ifLong
	// ambiguous keys are also ordinary words, as in "auth: user logged in" and "PASS: TestRoutes".
	// They do not count in prose, and a map or list under one is searched and not masked whole.
	ambiguous
	certain
	// The last three are certain too, and in text their values may hold spaces.
	password
	authorization
	cookie
)

const minLongSecret = 20

// keyEnding is how the name of a secret ends, in lower case and without marks between its words.
type keyEnding struct {
	letters  string
	strength keyStrength
	ownWord  bool // it does not count as the end of a longer word, as pass is of bypass
}

// keyEndings are indexed by their last two letters, which rules out nearly every other key at once.
// The first ending that fits counts.
var keyEndings = indexEndings(
	endings(ifLong, false, "firsttoken pertoken inputtoken outputtoken"), // the figures of language models
	endings(password, false, "password passwords passwd passphrase passwort"),
	endings(authorization, false, "authorization authorisation"),
	endings(cookie, false, "cookie cookies"),
	endings(certain, false, `secret secrets token accesstokens refreshtokens apitokens authtokens credential credentials passcode
		apikey apikeys accesskey secretkey privatekey privkey signingkey encryptionkey masterkey accountkey licensekey
		clientkey sessionkey subscriptionkey authkey appkey applicationkey secretid sessionid sessid
		hmackey jwtkey sshkey tlskey functionskey dbpass amzsignature googsignature codeverifier clientassertion`),
	endings(certain, true, "pwd otp totp cvv cvc creds psk"),
	endings(ambiguous, true, "pass pw auth bearer"),
	endings(ifLong, true, "sig signature session jwt pat"),
	// These may follow a name without changing what it names, as in password_confirmation.
	endings(noSecret, false, "confirm confirmation repeat hash value string text plain plaintext raw base data header old new prod production staging"),
)

func endings(strength keyStrength, ownWord bool, list string) []keyEnding {
	var all []keyEnding
	for letters := range strings.FieldsSeq(list) {
		all = append(all, keyEnding{letters, strength, ownWord})
	}
	return all
}

type endingIndex [32][32][]keyEnding

func indexEndings(lists ...[]keyEnding) *endingIndex {
	index := new(endingIndex)
	for _, list := range lists {
		for _, ending := range list {
			last := ending.letters[len(ending.letters)-2:]
			index[last[0]%32][last[1]%32] = append(index[last[0]%32][last[1]%32], ending)
		}
	}
	return index
}

// maxKeyLength is how much of a key's end is looked at.
const maxKeyLength = 128

// strengthOf judges the key that text ends with.
func (r *Rules) strengthOf(text []byte) keyStrength {
	text = text[max(0, len(text)-maxKeyLength):]
	for i := range r.ownKeys {
		if r.ownKeys[i].endsText(text) {
			return certain
		}
	}
	if !r.Kinds[SecretKeys] {
		return noSecret
	}
	name := text[:skipBack(text, len(text), digit|nameMark)]
	if len(text)-len(name) > len("_64") {
		return noSecret
	}
	ending, start := findEnding(name)
	if ending != nil && ending.strength == noSecret {
		name = name[:skipBack(name, start, nameMark)]
		ending, _ = findEnding(name)
	}
	// A number or a word may follow the name, as in password2, but only where the name leaves no doubt.
	if ending == nil || ending.strength <= ambiguous && len(name) < len(text) {
		return noSecret
	}
	return ending.strength
}

// findEnding returns the ending that text has, and where it starts.
func findEnding(text []byte) (*keyEnding, int) {
	end := len(text)
	if end < 2 {
		return nil, 0
	}
	candidates := keyEndings[text[end-2]%32][text[end-1]%32]
	for i := range candidates {
		ending := &candidates[i]
		start := endsIn(text, ending.letters)
		if start >= 0 && (!ending.ownWord || startsNameWord(text, start)) {
			return ending, start
		}
	}
	return nil, 0
}

// endsIn returns where the letters start at the end of text, or -1. Letter case does not count, and
// neither does one mark or space between two letters.
func endsIn(text []byte, letters string) int {
	at := len(text)
	for i := len(letters) - 1; i >= 0; i-- {
		if i < len(letters)-1 && at > 0 && is(text[at-1], nameMark|blank) {
			at--
		}
		if at == 0 || toLower(text[at-1]) != letters[i] {
			return -1
		}
		at--
	}
	return at
}

// startsNameWord reports whether a word of a name such as db_pass or dbPass starts at i.
func startsNameWord(text []byte, i int) bool {
	return startsWord(text, i) || is(text[i], upper) && !is(text[i-1], upper)
}

// IsSecretKey reports whether a map's key makes its value a secret. The value is a map or list if
// nested is true, and otherwise has length bytes.
func (r *Rules) IsSecretKey(key []byte, nested bool, length int) bool {
	switch r.strengthOf(key[:keyEnd(key, len(key))]) {
	case noSecret:
		return r.Kinds[SecretKeys] && liesAmongSecrets(key)
	case ifLong:
		return !nested && length >= minLongSecret
	case ambiguous:
		return !nested
	default:
		return true
	}
}

// secretMaps end the names of maps that hold nothing but secrets.
var secretMaps = strings.Fields("credentials secrets passwords cookies cookie")

// liesAmongSecrets reports whether a key is a flattened one from such a map, as cookies.sid is.
func liesAmongSecrets(key []byte) bool {
	for i, c := range key {
		if c == '.' && slices.ContainsFunc(secretMaps, func(letters string) bool { return endsIn(key[:i], letters) >= 0 }) {
			return !bytes.Contains(key, []byte("/")) // a label, such as external-secrets.io/owner
		}
	}
	return false
}

// ownKey is a key that the user has named: the last words of a name, or a glob on a whole name.
type ownKey struct {
	letters string
	glob    *glob.Pattern
}

// AddKey adds a key of the user's own. Like the built-in ones, it counts in any letter case, with any
// marks between its words, and as the end of a longer name. A glob is held against the whole name.
func (r *Rules) AddKey(key string) error {
	lowered := string(appendLower(nil, []byte(key)))
	if strings.ContainsAny(lowered, "*?") {
		compiled, err := glob.Compile(lowered)
		if err != nil {
			return fmt.Errorf("glob %q: %w", key, err)
		}
		r.ownKeys = append(r.ownKeys, ownKey{glob: compiled})
		return nil
	}
	letters := strings.NewReplacer("_", "", "-", "", ".", "", " ", "").Replace(lowered)
	if letters == "" || len(key) > maxKeyLength || strings.ContainsAny(key, "$[]^|()/\\,") {
		return fmt.Errorf("%q is not the name of a key, such as ssn or x-tenant-key; a key counts at any depth, so it needs no path", key)
	}
	if dot := strings.LastIndexByte(key, '.'); dot >= 0 {
		return fmt.Errorf("%q would not find a nested field; a key counts at any depth, so write %s, or %s for one key with dots in it",
			key, key[dot+1:], strings.ReplaceAll(key, ".", "_"))
	}
	r.ownKeys = append(r.ownKeys, ownKey{letters: letters})
	return nil
}

func (k *ownKey) endsText(text []byte) bool {
	if k.glob == nil {
		start := endsIn(text, k.letters)
		return start >= 0 && startsNameWord(text, start)
	}
	var lowered [maxKeyLength]byte
	name := text[skipBack(text, len(text), nameByte):]
	return len(name) > 0 && k.glob.Match(string(appendLower(lowered[:0], name)))
}

func appendLower(dst, text []byte) []byte {
	for _, c := range text {
		dst = append(dst, toLower(c))
	}
	return dst
}

// keyEnd returns where a key ends that may be written like user[password] up to end.
func keyEnd(text []byte, end int) int {
	switch {
	case byteAt(text, end-1) == ']':
		return end - 1
	case hasSuffix(text[:end], "%5D"), hasSuffix(text[:end], "%5d"):
		return end - len("%5D")
	}
	return end
}
