package redact

import (
	"slices"
	"strings"
)

// inAddress reports whether s[i] is a letter or digit of an address. Two-byte characters (Latin,
// Greek, Cyrillic) count; scripts that are written without spaces do not.
func inAddress(s string, i int) bool {
	c := at(s, i)
	if c&0xc0 == 0x80 {
		c = at(s, i-1)
		return c >= 0xc3 && c < 0xe0
	}
	return is(c, word) || c >= 0xc3 && c < 0xe0
}

// notDomains end names such as logo@2x.png and getty@tty1.service.
var notDomains = []string{"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "json", "css", "service", "tgz"}

func (sc *scanner) email(sign int) int {
	s := sc.s
	start := sign
	for start > sc.floor && (inAddress(s, start-1) || s[start-1] == '.' || s[start-1] == '+' ||
		s[start-1] == '\'' && sc.apostropheInName(start-1)) {
		start--
	}
	for start < sign && (s[start] == '.' || s[start] == '+') {
		start++
	}
	if start == sign {
		return 0
	}
	if strings.HasPrefix(s[sign:], "@tcp(") && at(s, start-1) == ':' {
		return sc.add(start, sign, "url_password")
	}
	end, lastDot, good := sign+1, 0, 0
	for inAddress(s, end) || at(s, end) == '.' && inAddress(s, end+1) {
		if s[end] == '.' {
			lastDot = end
		}
		// The address ends with the last label that could be a top-level domain.
		if end++; lastDot > 0 && end-lastDot > 2 && !is(s[lastDot+1], digit|dash) && (!inAddress(s, end) || is(s[end], dash)) {
			good = end
		}
	}
	switch {
	case good > 0:
		if s[start:sign] == "git" || slices.Contains(notDomains, s[lastDot+1:end]) {
			return 0
		}
		return sc.add(start, good, "email")
	case !is(at(s, sign+1), digit) && lastDot == 0 || end-lastDot == 2 && is(s[end-1], letter):
		if (sc.cutAt(end) || at(s, end) == '.' && end+1 == len(s) && sc.open) && s[sign+1:end] != "latest" {
			return sc.add(start, end, "email")
		}
	}
	return 0
}

// apostropheInName tells the apostrophe of o'neil, at s[i], from a quote.
func (sc *scanner) apostropheInName(i int) bool {
	c := at(sc.s, i-1) | 0x20
	return (c == 'o' || c == 'd') && !is(at(sc.s, i-2), alnum) && i > sc.floor
}

// phone finds an international number, whose plus sign is at s[plus].
func (sc *scanner) phone(plus int) int {
	s := sc.s
	if plus > sc.floor && is(s[plus-1], alnum) || !is(at(s, plus+1), digit) || s[plus+1] == '0' {
		return 0
	}
	first := skip(sc.ahead(plus), plus+1, digit)
	end, count := first, first-plus-1
	for {
		next := end
		for next < end+2 && next < len(s) && strings.IndexByte(" -.()", s[next]) >= 0 {
			next++
		}
		if strings.HasPrefix(s[end:], "\u00a0") {
			next = end + 2
		}
		groupEnd := skip(sc.ahead(next), next, digit)
		if next == end || groupEnd == next || count+groupEnd-next > 15 || is(at(s, groupEnd), letter) && count >= 9 || s[end:next] == ". " {
			break
		}
		end, count = groupEnd, count+groupEnd-next
	}
	text := s[plus:end]
	switch {
	case count > 15, is(at(s, end), letter) && at(s, end) != 'x':
		return 0
	case strings.Count(text, ".") == 1 && !strings.ContainsAny(text, "-( "):
		return 0 // a decimal
	case first-plus == 5 && at(s, first) == '-' && at(s, first+3) == '-':
		return 0 // a date on an added line of a diff
	case count >= 10, count >= 9 && end > first, count >= 4 && end > first && (sc.cutAt(end) || end+1 == len(s) && sc.open && s[end] == '-'), count >= 7 && sc.cutAt(end):
		return sc.add(plus, end, "phone")
	}
	return 0
}

// number looks at a word that starts with a digit.
func (sc *scanner) number(start, end int) int {
	s := sc.s
	n := end - start
	if n != 4 && n < 8 || n > 19 || skip(s, start, digit) != end {
		return 0
	}
	if n >= 8 && n <= 10 && strings.HasPrefix(s[end:], ":AA") && skip(sc.ahead(end), end+1, word)-end > 30 {
		return sc.add(start, skip(s, end+1, word), "api_key") // Telegram
	}
	// Part of a decimal, or of an id such as a UUID.
	if before := at(s, start-1); start > sc.floor+1 && (before == '.' && is(s[start-2], digit) || before == '-' && n == 4 && is(s[start-2], alnum)) {
		return 0
	}
	var buffer [24]byte
	digits := append(buffer[:0], s[start:end]...)
	found := 0
	for separator := at(s, end); ; {
		if isCard(digits) && (at(s, end) != '.' || !is(at(s, end+1), digit)) {
			found = end
		}
		if n != 4 || separator != ' ' && separator != '-' || at(s, end) != separator {
			break
		}
		groupEnd := skip(sc.ahead(end), end+1, alnum)
		group := s[end+1 : groupEnd]
		if group == "" || len(group) > 6 || len(digits)+len(group) > 19 || classesIn(group) != digit || len(group) < 3 && !sc.cutAt(groupEnd) {
			break
		}
		digits, end = append(digits, group...), groupEnd
	}
	if found == 0 && len(digits) >= 8 && len(digits) < 16 && digits[0] >= '3' && digits[0] <= '6' && (n == 4 || end < len(s)) && sc.cutAt(end) {
		found = end
	}
	if found == 0 {
		return 0
	}
	return sc.add(start, found, "card")
}

// isCard checks the issuer, the length that goes with it, and the Luhn digit.
func isCard(d []byte) bool {
	n := len(d)
	if n < 13 {
		return false
	}
	var issued bool
	switch d[0] {
	case '2':
		issued = n == 16 && d[1] >= '2' && d[1] <= '7'
	case '3':
		issued = n >= 14 && n <= 16
	case '4':
		issued = n == 13 || n == 16 || n == 19
	case '5':
		issued = n == 16
	case '6':
		issued = n == 16 || n == 19
	}
	sum := 0
	for i := range d {
		v := int(d[n-1-i] - '0')
		if i%2 == 1 {
			v = v*2%10 + v/5
		}
		sum += v
	}
	return issued && sum%10 == 0
}
