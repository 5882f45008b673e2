package redact

import (
	"slices"
	"strings"
)

// secretName says what a key, variable, flag or word reveals about the value after it.
// The zero value reveals nothing.
type secretName struct {
	rule string
	// weak names, such as "key", also stand before harmless values.
	weak bool
}

var (
	password      = secretName{rule: "password"}
	token         = secretName{rule: "token"}
	apiKey        = secretName{rule: "api_key"}
	secret        = secretName{rule: "secret"}
	authorization = secretName{rule: "authorization"}
	cookie        = secretName{rule: "cookie"}
	card          = secretName{rule: "card"}
	phone         = secretName{rule: "phone"}
	// variant ends a name without changing what it is, as in API_KEY_PROD.
	variant    = secretName{rule: "variant", weak: true}
	weakSecret = secretName{rule: "secret", weak: true}
)

// names lists how the names of secrets end, without separators. The first match counts.
var names = []struct {
	endings string
	name    secretName
}{
	{"pagetoken nexttoken continuationtoken synctoken stoptoken eostoken bostoken padtoken unktoken firsttoken pertoken " +
		"publickey idempotencykey cachekey partitionkey sortkey primarykey foreignkey objectkey s3key", secretName{}},
	{"user", secretName{}}, // no secret, but the scanner must stop at curl's --user
	{"password passwords passwd passphrase passcode pwd dbpass smtppass adminpass userpass rootpass", password},
	{"token", token},
	{"apikey apikeys accesskey secretkey privatekey accountkey signingkey encryptionkey masterkey licensekey subscriptionkey clientkey authkey appkey secretkeybase", apiKey},
	{"secret secretstring secretvalue credential credentials cvv cvc", secret},
	{"authorization", authorization},
	{"cookie cookies", cookie},
	{"cardnumber creditcard", card},
	{"phone phonenumber", phone},
	{"prod production staging dev test live old new backup confirm confirmation hash", variant},
	{"key auth pass secrets signature sig", weakSecret},
}

type ending struct {
	text string
	name secretName
}

// nameEndings has a bit for the last two letters of each ending, and endings lists them by those
// letters. A letter's low five bits do not depend on its case.
var nameEndings, endings = func() (bits [32]uint32, byLetters [32][32][]ending) {
	for _, group := range names {
		for text := range strings.FieldsSeq(group.endings) {
			a, b := text[len(text)-2]&31, text[len(text)-1]&31
			bits[a] |= 1 << b
			byLetters[a][b] = append(byLetters[a][b], ending{text, group.name})
		}
	}
	return bits, byLetters
}()

// nameOf classes the name that s ends with.
func nameOf(s string) secretName {
	n := len(s)
	if is(at(s, n-1), digit) && !is(at(s, n-2), digit) { // PASSWORD2, API_KEY_2
		return nameBefore(s, n-1)
	}
	if n < 3 || nameEndings[s[n-2]&31]&(1<<(s[n-1]&31)) == 0 {
		return secretName{}
	}
	for _, e := range endings[s[n-2]&31][s[n-1]&31] {
		if s[n-3]|0x20 != e.text[len(e.text)-3] {
			continue
		}
		i, j := n, len(e.text)
		for ; i > 0 && j > 0; i-- {
			if c := s[i-1]; c|0x20 == e.text[j-1] {
				j--
			} else if !is(c, dash|dot) && c != ' ' || j == len(e.text) {
				break
			}
		}
		// Short endings must be words of their own: not monkey, bypass or microphone.
		alone := i == 0 || !is(s[i-1], letter) || is(s[i-1], lower) && is(s[i], upper)
		if j == 0 && (alone || !e.name.weak && e.name != phone && e.name.rule != "" && len(e.text) > 3) {
			if e.name == variant {
				return nameBefore(s, i)
			}
			return e.name
		}
	}
	return secretName{}
}

// nameBefore classes the name in front of the suffix at s[i].
func nameBefore(s string, i int) secretName {
	if len(s) > 48 { // bounds the recursion
		s, i = s[len(s)-48:], max(0, i-(len(s)-48))
	}
	if is(at(s, i-1), dash) {
		i--
	}
	if name := nameOf(s[:i]); !name.weak {
		return name
	}
	return secretName{}
}

// hides reports whether value is a secret, given that it is all that stands under this name.
func (n secretName) hides(value string) bool {
	if n.rule == "" || isPlaceholder(value) || isContainer(value) && isSummary(value) {
		return false
	}
	switch n {
	case weakSecret:
		return skip(value, 0, word|base64Sign) == len(value) && looksRandom(value, 16) && !looksLikeName(value)
	case token: // also a unit of text
		return len(value) >= 8 && (len(value) >= 12 || classesIn(value) != digit) || looksRandom(value, 6)
	case password: // PWD is also the working directory
		return value[0] != '/' || strings.Count(value, "/") < 2 && looksRandom(value, 8)
	case card, phone:
		return len(value) >= 7 && classesIn(value)&(digit|letter) == digit
	}
	return true
}

// looksLikeName reports a UUID, a path or a slug: short parts, none of which mixes cases and digits.
func looksLikeName(s string) bool {
	for part := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == '-' || r == '_' || r == '/' }) {
		if len(part) > 12 && looksRandom(part, 0) || len(part) >= 8 && classesIn(part)&alnum == alnum {
			return false
		}
	}
	return true
}

var placeholders = strings.Fields("null none nil true false undefined required optional missing empty unset invalid expired " +
	"denied failed hidden redacted str string bool int include omit same-origin bearer basic")

// isPlaceholder reports a value that stands for a secret, or says that there is none.
func isPlaceholder(s string) bool {
	if onlyMarkers(s) || strings.Trim(s, "*.…") == "" {
		return true
	}
	switch last := s[len(s)-1]; s[0] {
	case '$':
		return at(s, 1) == '{' || at(s, 1) == '(' || skip(s, 1, upper|digit|dash) == len(s) || skip(s, 1, lower|dash) == len(s)
	case '<':
		return last == '>'
	case '{':
		return at(s, 1) == '{' || last == '}' && skip(s, 1, letter|dash|dot) == len(s)-1
	case '%':
		return s == "%s"
	}
	return len(s) <= 11 && slices.ContainsFunc(placeholders, func(p string) bool { return strings.EqualFold(p, s) })
}
