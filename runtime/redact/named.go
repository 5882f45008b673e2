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
	weakSecret    = secretName{rule: "secret", weak: true}
)

// names lists how the names of secrets end, without separators. The first match counts.
var names = []struct {
	endings string
	name    secretName
}{
	{"pagetoken nexttoken continuationtoken synctoken stoptoken eostoken bostoken padtoken unktoken firsttoken pertoken " +
		"publickey idempotencykey cachekey partitionkey sortkey primarykey foreignkey objectkey s3key", secretName{}},
	{"password passwords passwd passphrase passcode pwd dbpass smtppass adminpass userpass rootpass", password},
	{"token", token},
	{"apikey apikeys accesskey secretkey privatekey accountkey signingkey encryptionkey masterkey licensekey subscriptionkey clientkey authkey appkey secretkeybase", apiKey},
	{"secret secretstring secretvalue credential credentials cvv cvc", secret},
	{"authorization", authorization},
	{"cookie cookies", cookie},
	{"cardnumber creditcard", card},
	{"phone phonenumber", phone},
	{"key auth pass secrets signature sig", weakSecret},
}

type ending struct {
	text string
	name secretName
}

// nameEndings has a bit for the last two letters of each ending, and endingsByLast the endings by
// their last letter. A letter's low five bits do not depend on its case.
var nameEndings, endingsByLast = func() (bits [32]uint32, byLast [32][]ending) {
	for _, group := range names {
		for text := range strings.FieldsSeq(group.endings) {
			last := text[len(text)-1] & 31
			bits[text[len(text)-2]&31] |= 1 << last
			byLast[last] = append(byLast[last], ending{text, group.name})
		}
	}
	bits['e'&31] |= 1 << ('r' & 31) // --user
	return bits, byLast
}()

// nameOf classes the name that s ends with.
func nameOf(s string) secretName {
	n := len(s)
	if n < 3 || nameEndings[s[n-2]&31]&(1<<(s[n-1]&31)) == 0 {
		return secretName{}
	}
	for _, e := range endingsByLast[s[n-1]&31] {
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
			return e.name
		}
	}
	return secretName{}
}

// hides reports whether value is a secret, given that it is all that stands under this name.
func (n secretName) hides(value string) bool {
	if n.rule == "" || isPlaceholder(value) {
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

// link is how a name is joined to what follows, from the surest sign of a value to the least.
type link int

const (
	assigned link = iota // NAME=value, --name value
	labelled             // name: value, name = value
	prose                // name value, name is value
)

// fillers may stand between a name and its value in a sentence.
var fillers = []string{"is", "was", "to", "now", "set", "provided", "value", "used"}

// named looks for a value after the word that ends at s[end].
func (sc *scanner) named(end int) int {
	s := sc.s
	before := s[max(sc.floor, end-32):end]
	if strings.HasSuffix(before, "--user") {
		return sc.userPassword(end + 1)
	}
	name := nameOf(before)
	if name.rule == "" {
		return 0
	}
	start := end
	for start > max(sc.floor, end-lookahead) && is(s[start-1], word) {
		start--
	}
	flag := s[start] == '-'
	i := end
	for i < end+2 && strings.IndexByte("\"'`*", at(s, i)) >= 0 {
		i++
	}
	quoted := i > end
	if at(s, i) == ']' && quoted {
		i++
	}
	next := sc.blanks(i)
	switch c := at(s, next); {
	case c == '=' || c == ':':
		after := next + 1
		if d := at(s, after); d == '>' || d == '=' && c == ':' {
			after++
		} else if d == c || strings.HasPrefix(s[after:], "//") {
			return 0
		} else if strings.HasPrefix(s[after:], "** ") {
			after += 2
		}
		value := sc.blanks(after)
		switch {
		case c == '=' && next == i && value > after: // NAME= and then another word
			return sc.value(value, name, prose)
		case c == '=' && next == i:
			return sc.value(value, name, assigned)
		case c == ':' && value == after && !quoted && !is(at(s, value), stop) && at(s, start-1) == ':': // an ARN or a scope id
			return 0
		}
		return sc.value(value, name, labelled)
	case c == '>' && at(s, start-1) == '<':
		if at(s, next+1) != '<' && strings.Contains(sc.ahead(next)[next:], "</") {
			return sc.value(next+1, name, assigned)
		}
	case c == ',' && quoted && flag:
		return sc.value(sc.blanks(next+1), name, assigned)
	case next > i && flag:
		if c != '-' {
			return sc.value(next, name, assigned)
		}
	case next > i && !quoted && name != cookie:
		for range 3 {
			wordEnd := skip(sc.ahead(next), next, lower)
			if !slices.Contains(fillers, s[next:wordEnd]) || at(s, wordEnd) != ' ' && at(s, wordEnd) != ':' {
				break
			}
			next = sc.blanks(wordEnd + 1)
		}
		return sc.value(next, name, prose)
	}
	return 0
}

func (sc *scanner) blanks(i int) int {
	for limit := i + 40; i < limit && (at(sc.s, i) == ' ' || at(sc.s, i) == '\t'); i++ {
	}
	return i
}

var schemes = []string{"bearer", "basic", "token", "digest", "apikey", "api-key", "negotiate", "bot", "oauth", "key", "aws4-hmac-sha256"}

// value masks the value at s[i] if, after such a name and link, it is a secret.
func (sc *scanner) value(i int, name secretName, how link) int {
	s := sc.s
	if i >= len(s) {
		return 0
	}
	if (s[i] == '[' || s[i] == 'b') && (at(s, i+1) == '"' || at(s, i+1) == '\'') {
		i++
	}
	if q := s[i]; q == '"' || q == '\'' || q == '`' {
		i++
		// A quote that closes the surrounding string is followed by punctuation.
		if c := at(s, i); c == ',' || c == '}' || c == ']' || c == ' ' || c == ')' || c == ':' {
			return 0
		}
		text := s[i:quotedEnd(sc.ahead(i), i, q)]
		if name.hides(text) && (how != prose || name.inProse(text) || name == password && !strings.Contains(text, " ")) {
			return sc.add(i, quotedEnd(s, i, q), name.rule)
		}
		return 0
	}
	ahead := sc.ahead(i)
	end := bareEnd(ahead, i)
	if at(s, end) == ' ' && how != prose && slices.ContainsFunc(schemes, func(scheme string) bool { return strings.EqualFold(scheme, s[i:end]) }) {
		if i, how = end+1, assigned; name == authorization {
			name = secret
		}
		ahead = sc.ahead(i)
		end = bareEnd(ahead, i)
	}
	text := s[i:trimEnd(s, i, end, how)]
	if text == "" || markerLen(s[i:]) > 0 || text[0] == '{' || text[0] == '[' || isPlaceholder(s[i:end]) || !name.hides(text) {
		return 0
	}
	if name == card || name == phone { // these have spaces in them, and rules of their own
		return 0
	}
	if name == cookie && strings.Contains(text, "=") {
		return sc.add(i, lineEnd(s, i), name.rule)
	}
	identifier := skip(text, 0, word|dot)
	if c := at(text, identifier); (c == '(' || c == '[') && classesIn(text[:identifier])&digit == 0 {
		return 0 // code that fetches the secret
	}
	switch how {
	case prose:
		if !name.inProse(text) {
			return 0
		}
	case labelled:
		sentence := at(s, end) == ' ' && is(at(s, end+1), letter)
		if wordy := skip(text, 0, letter|dash|dot) == len(text) && !looksRandom(text, 8); wordy && (sentence || name == cookie || isCode(text)) {
			return 0
		}
	case assigned:
		if isCode(text) && (at(s, i+len(text)) == ',' || at(s, i+len(text)) == ')') {
			return 0
		}
	}
	return sc.add(i, trimEnd(s, i, bareEnd(s, i), how), name.rule)
}

// isCode reports a variable that holds a secret, as in password=self.password.
func isCode(text string) bool {
	return skip(text, 0, letter|dash|dot) == len(text) && nameOf(text).rule != "" && (strings.ContainsAny(text, "._") || text == "password")
}

// inProse reports whether a word that merely follows the name in a sentence is a secret.
func (n secretName) inProse(text string) bool {
	if strings.Contains(text, "://") || text[0] == '/' || text[0] == '(' || strings.ContainsAny(strings.TrimRight(text, "="), "= ") {
		return false
	}
	if n == password {
		return looksRandom(text, 6)
	}
	return looksRandom(text, 8) && skip(text, 0, opaque) == len(text) && (len(text) >= 12 || !looksLikeName(text))
}

// quotedEnd returns the offset of the closing quote, or of the end of the line.
func quotedEnd(s string, i int, quote byte) int {
	for ; i < len(s) && s[i] != quote && s[i] != '\n'; i++ {
		if s[i] == '\\' && i+1 < len(s) {
			i++
		} else if s[i] == '"' && strings.IndexByte(",}]\x00", at(s, i+1)) >= 0 {
			break // the JSON string around it ends first
		}
	}
	return i
}

// bareEnd returns the end of a value that has no quotes.
func bareEnd(s string, i int) int {
	for ; i < len(s) && !is(s[i], stop); i++ {
		switch s[i] {
		case '\\':
			if _, size := escapeAt(s, i); size > 0 {
				return i
			}
		case '&', ';', ',':
			// These also occur in passwords; they end a value when another name follows.
			if next := skip(s[:min(len(s), i+32)], i+1, word|dot); at(s, next) == '=' && next > i+1 || at(s, i+1) == '&' {
				return i
			}
		}
	}
	return i
}

// trimEnd gives back the punctuation of the sentence or structure around a bare value.
func trimEnd(s string, start, end int, how link) int {
	trailing := ",;)]}."
	if how == prose {
		trailing += ":?"
	}
	return start + len(strings.TrimRight(s[start:end], trailing))
}

func lineEnd(s string, i int) int {
	if n := strings.IndexAny(s[i:], "\r\n\"'\\"); n >= 0 {
		return i + n
	}
	return len(s)
}
