package contract

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/internal/wire"
)

// time returns the item's time in nanoseconds.
func (it *item) time() (int64, error) {
	ts, tsOK := parseTime(wire.IDText(it.ts))
	fine, fineOK := parseTime(wire.IDText(it.timestamp))
	switch {
	case fineOK && (it.ts == "" || tsOK && fine/1e6 == ts/1e6):
		return fine, nil
	case tsOK:
		return ts, nil
	case it.ts != "":
		return 0, errors.New("ts is not a time from 1970 to 2262: write Unix milliseconds or ISO-8601")
	case it.timestamp != "":
		return 0, errors.New("timestamp is not a time from 1970 to 2262: write ISO-8601")
	case it.id != "":
		return time.Now().UnixNano(), nil
	}
	// The time of arrival would make a second copy look like a new event.
	return 0, errors.New("ts is missing")
}

var layouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "20060102T150405Z0700"}

func parseTime(text string) (nanos int64, ok bool) {
	if text == "" {
		return 0, false
	}
	if !strings.ContainsAny(text, ":T") {
		return parseEpoch(text)
	}
	text = strings.ToUpper(strings.TrimSpace(text))
	if len(text) > 10 && text[10] == ' ' {
		text = text[:10] + "T" + text[11:]
	}
	text = strings.ReplaceAll(strings.TrimSuffix(text, "UTC"), " ", "")
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UnixNano(), t.Unix() >= 0 && t.Unix() < math.MaxInt64/int64(time.Second)
		}
	}
	return 0, false
}

// parseEpoch reads a Unix time. It is in milliseconds, unless only another unit puts it in this era.
// The digits are read exactly, so that seconds with a fraction give the same time as milliseconds.
func parseEpoch(text string) (nanos int64, ok bool) {
	if strings.ContainsAny(text, "eE") {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return 0, false
		}
		text = strconv.FormatFloat(f, 'f', -1, 64)
	}
	whole, fraction, _ := strings.Cut(text, ".")
	n, err := strconv.ParseUint(whole, 10, 63)
	if err != nil {
		return 0, false
	}
	unit := uint64(time.Millisecond)
	switch {
	case n >= 1e17:
		unit = uint64(time.Nanosecond)
	case n >= 1e14:
		unit = uint64(time.Microsecond)
	case n >= 1e9 && n < 1e11:
		unit = uint64(time.Second)
	}
	if n >= math.MaxInt64/unit {
		return 0, false
	}
	n *= unit
	for _, c := range []byte(fraction) {
		if c-'0' > 9 {
			return 0, false
		}
		unit /= 10
		n += uint64(c-'0') * unit
	}
	return int64(n), true
}
