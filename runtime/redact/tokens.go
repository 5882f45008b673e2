package redact

import (
	"encoding/base64"
	"strings"
)

// prefix describes credentials that announce themselves by how they start.
type prefix struct {
	text, rule string
	// least is the shortest rest that counts, when the text was not cut.
	least int
	// body is the class of the rest, or 0 for a rule with code of its own.
	body uint16
}

// prefixIndex maps a word's first two bytes to its entry in prefixGroups, or to 0.
var (
	prefixIndex  [128][128]uint8
	prefixGroups = [][]prefix{nil}
)

func init() {
	add := func(p prefix, texts string) {
		for p.text = range strings.SplitSeq(texts, ",") {
			group := &prefixIndex[p.text[0]][p.text[1]]
			if *group == 0 {
				*group = uint8(len(prefixGroups))
				prefixGroups = append(prefixGroups, nil)
			}
			prefixGroups[*group] = append(prefixGroups[*group], p)
		}
	}
	add(prefix{rule: "api_key", least: 12, body: word}, "sk-,sk_")
	add(prefix{rule: "api_key", least: 20, body: word}, "gsk_,xai-,pplx-,nvapi-,r8_,tvly-,lsv2_,pcsk_,lin_api_,ntn_,sbp_,dop_v1_,shpat_,shpss_,glsa_,dckr_pat_,NRAK-,ATATT,swk_")
	add(prefix{rule: "api_key", least: 30, body: alnum}, "hf_,npm_,dapi")
	add(prefix{rule: "api_key", least: 30, body: word | dot}, "SG.,pypi-")
	add(prefix{rule: "api_key", least: 20, body: word | dot}, "hvs.,hvb.")
	add(prefix{rule: "stripe_key", least: 8, body: word}, "rk_live_,rk_test_,whsec_")
	add(prefix{rule: "aws_key", least: 12, body: alnum}, "AKIA,ASIA,ABIA,ACCA")
	add(prefix{rule: "github_token", least: 12, body: word}, "ghp_,gho_,ghu_,ghs_,ghr_,github_pat_")
	add(prefix{rule: "gitlab_token", least: 12, body: word | dot}, "glpat-,glrt-,gldt-")
	add(prefix{rule: "slack_token", least: 8, body: word}, "xoxb-,xoxp-,xoxa-,xoxr-,xoxs-,xoxe-,xoxc-,xapp-")
	add(prefix{rule: "google_key", least: 20, body: word}, "AIza,GOCSPX-")
	add(prefix{rule: "google_key", least: 20, body: word | dot}, "ya29.")
	add(prefix{rule: "private_key", least: 20, body: alnum}, "AGE-SECRET-KEY-")
	add(prefix{rule: "jwt"}, "eyJ")
	add(prefix{rule: "pem"}, "BEGIN ")
	add(prefix{rule: "bearer"}, "Bearer ,bearer ,BEARER ")
	add(prefix{rule: "basic"}, "Basic ,basic ")
	add(prefix{rule: "webhook"}, "hooks.slack.com/,discord.com/api/webhooks/,discordapp.com/api/webhooks/")
}

func (sc *scanner) prefixed(start int, group []prefix) int {
	s := sc.s
	for i := range group {
		p := &group[i]
		if at(s, start+2) != p.text[2] || !strings.HasPrefix(s[start:], p.text) {
			continue
		}
		rest := start + len(p.text)
		if p.body == 0 {
			return sc.special(p.rule, start, rest)
		}
		end := trimDots(s, rest, skip(sc.ahead(rest), rest, p.body))
		seen := classesIn(s[rest:end])
		// Names such as sk-learn-pipeline have no digit, no capital and no word this long.
		const longestWord = 20
		random := seen&(digit|upper) != 0 || end-rest-strings.LastIndexAny(s[rest:end], "-_.") > longestWord
		if end-rest >= p.least && random || sc.cutAt(end) && end-rest >= 2 && (random || end-rest >= 8) {
			if end = sc.add(start, trimDots(s, rest, skip(s, end, p.body)), p.rule); p.rule == "aws_key" {
				sc.awsSecret(end)
			}
			return end
		}
	}
	return 0
}

// awsSecret finds a secret access key, which has no prefix, soon after its key id.
func (sc *scanner) awsSecret(from int) {
	const size = 40
	s := sc.s[:min(len(sc.s), from+lookahead+size)]
	for i := from + 1; i+size <= len(s); i++ {
		start := i
		for is(at(s, i), alnum) || at(s, i) == '/' || at(s, i) == '+' {
			i++
		}
		if i-start == size && classesIn(s[start:i])&letter == letter {
			sc.spans = append(sc.spans, span{start, i, "aws_key"})
			return
		}
	}
}

// special is a switch and not a table of functions, which would move every scanner to the heap.
func (sc *scanner) special(rule string, start, rest int) int {
	switch rule {
	case "jwt":
		return sc.jwt(start, rest)
	case "pem":
		return sc.pem(start, rest)
	case "bearer":
		return sc.bearer(rest)
	case "basic":
		return sc.basic(rest)
	}
	return sc.webhook(rest)
}

// jwt takes any base64 of a JSON object that has a second part, or may have lost it.
func (sc *scanner) jwt(start, rest int) int {
	s := sc.s
	end := skip(sc.ahead(rest), rest, word)
	if end-rest == lookahead || end-rest >= 8 && at(s, end) == '.' && is(at(s, end+1), word) || sc.cutAt(trimDots(s, rest, end)) ||
		at(s, end) == '.' && sc.cutAt(end+1) {
		return sc.add(start, trimDots(s, rest, skip(s, end, word|dot)), "jwt")
	}
	return 0
}

func (sc *scanner) pem(start, rest int) int {
	s := sc.s
	label, _, closed := strings.Cut(sc.ahead(rest)[rest:], "-----")
	if !closed || !strings.Contains(label, "PRIVATE KEY") || strings.ContainsAny(label, "\"\\\n") {
		return 0
	}
	for start > sc.floor && s[start-1] == '-' {
		start--
	}
	// A key with no end line was cut: it runs to the end of the string that holds it.
	end := rest + len(label)
	for end < len(s) && s[end] != '"' && s[end] != '\'' && !strings.HasPrefix(s[end:], "-----END ") {
		end++
	}
	if at(s, end) == '-' {
		for end += len("-----END "); is(at(s, end), upper|digit) || at(s, end) == ' '; end++ {
		}
		end = skip(s, end, dash)
	}
	return sc.add(start, len(strings.TrimRight(s[:end], `\`)), "private_key")
}

func (sc *scanner) bearer(rest int) int {
	s := sc.s
	end := trimDots(s, rest, skip(sc.ahead(rest), rest, opaque))
	value := s[rest:end]
	if looksRandom(value, 4) || len(value) >= 16 || len(value) >= 8 && strings.ContainsAny(value, "_0123456789") {
		return sc.add(rest, trimDots(s, rest, skip(s, end, opaque)), "bearer_token")
	}
	return 0
}

func (sc *scanner) basic(rest int) int {
	end := skip(sc.ahead(rest), rest, alnum|base64Sign)
	decoded, err := base64.StdEncoding.DecodeString(sc.s[rest : end-(end-rest)%4])
	text := string(decoded)
	if err != nil || len(text) < 5 || !strings.Contains(text, ":") && end-rest < lookahead ||
		strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '\uFFFD' }) {
		return 0
	}
	return sc.add(rest, skip(sc.s, end, alnum|base64Sign), "basic_auth")
}

func (sc *scanner) webhook(rest int) int {
	if end := skip(sc.ahead(rest), rest, word|base64Sign); classesIn(sc.s[rest:end])&(digit|upper) != 0 {
		return sc.add(rest, skip(sc.s, end, word|base64Sign), "webhook")
	}
	return 0
}

// urlPassword reads the authority of a URL, which starts at start.
func (sc *scanner) urlPassword(start int) int {
	s := sc.s
	colon, sign, end := -1, -1, start
	for ; end < len(s) && !is(s[end], stop); end++ {
		c := s[end]
		if c == '\\' {
			if _, size := escapeAt(s, end); size > 0 {
				break
			}
		}
		if c == '/' || c == '?' || c == '#' || c == ',' {
			// People leave these unescaped in passwords. After a port they end the authority.
			hostSeen := sign >= 0 && (end-sign > lookahead || strings.ContainsAny(s[sign:end], ".:") ||
				!strings.Contains(s[end:bareEnd(sc.ahead(end), end)], "@"))
			if hostSeen || colon < 0 || skip(s, colon+1, digit) == end || at(s, end+1) == '/' && s[end-1] == ':' {
				break
			}
		}
		if n := markerLen(s[end:]); n > 0 {
			end += n - 1
		} else if c == '[' && colon < 0 || colon >= 0 && sign < 0 && strings.HasPrefix(s[end:], "[truncated") {
			break
		} else if c == ':' && colon < 0 && sign < 0 {
			colon = end
		} else if c == '@' {
			sign = end
		}
	}
	switch {
	case sign >= 0 && colon >= 0:
		if !isPlaceholder(s[colon+1 : sign]) {
			sc.add(colon+1, sign, "url_password")
		}
	case sign >= 0:
		if looksRandom(s[start:sign], 16) && markerLen(s[start:]) == 0 {
			sc.add(start, sign, "url_password")
		}
	case colon >= 0:
		end = trimDots(s, colon+1, end)
		if rest := s[colon+1 : end]; sc.cutAt(end) && strings.Trim(rest, "0123456789.,;:)]}") != "" && !isPlaceholder(rest) && !strings.Contains(rest, "/") {
			return sc.add(colon+1, end, "url_password")
		}
		return 0
	default:
		return 0
	}
	sc.floor = sign + 1
	return sc.floor
}

// shortFlag finds the passwords of commands that take them after a one-letter flag at s[i].
func (sc *scanner) shortFlag(i int) int {
	s := sc.s
	if at(s, i-1) != '-' || at(s, i-2) != ' ' || s[i+1] != ' ' {
		return 0
	}
	switch s[i] {
	case 'u':
		return sc.userPassword(i + 2)
	case 'p', 'a':
		if s[i] == 'p' && sc.inCommand(i, "sshpass", " login", "mongo") || s[i] == 'a' && sc.inCommand(i, "redis-cli") {
			return sc.value(i+2, password, assigned)
		}
	}
	return 0
}

// gluedPassword finds mysql's -pPASSWORD, whose p is at s[i].
func (sc *scanner) gluedPassword(i int) int {
	if at(sc.s, i-2) != ' ' || at(sc.s, i+1) == ' ' || !sc.inCommand(i, "mysql", "mariadb") {
		return 0
	}
	return sc.value(i+1, password, assigned)
}

// userPassword finds the password in curl's user:password.
func (sc *scanner) userPassword(i int) int {
	if !sc.inCommand(i, "curl") {
		return 0
	}
	if c := at(sc.s, i); c == '"' || c == '\'' {
		i++
	}
	if _, rest, ok := strings.Cut(sc.s[i:bareEnd(sc.ahead(i), i)], ":"); ok && markerLen(sc.s[i:]) == 0 {
		return sc.value(bareEnd(sc.ahead(i), i)-len(rest), password, assigned)
	}
	return 0
}

func (sc *scanner) inCommand(i int, commands ...string) bool {
	line := sc.s[max(0, i-200):i]
	line = line[strings.LastIndexAny(line, "|;&")+1:]
	for _, command := range commands {
		if strings.Contains(line, command) {
			return true
		}
	}
	return false
}
