package metrics

import (
	"strings"
)

const (
	// other stands for the label values that came after a limit was reached.
	other = "other"
	// defaultLabelValues is the default of metrics.max_label_values.
	defaultLabelValues = 100
	// seriesPerValue times that limit bounds the label sets of one metric.
	seriesPerValue = 5
	maxLabelBytes  = 120
)

// vocabulary admits the first values of each label, for good.
type vocabulary struct {
	Values map[string]map[string]bool
	limit  int
}

// admit returns the labels to show and their key. series holds the metric's series so far.
func admit[S any](v *vocabulary, f *family, given []string, series map[string]S) (labels []string, key string) {
	labels = make([]string, len(given))
	for i, l := range f.labels {
		if labels[i] = given[i]; !l.closed {
			labels[i] = v.value(l.key, given[i])
		}
	}
	key = strings.Join(labels, "\x00")
	if _, known := series[key]; known || len(series) < seriesPerValue*v.limit {
		return labels, key
	}
	for i, l := range f.labels {
		if !l.closed {
			labels[i] = other
		}
	}
	return labels, strings.Join(labels, "\x00")
}

func (v *vocabulary) value(key, text string) string {
	text = strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), maxLabelBytes)], ""), "\x00", "")
	known := v.Values[key]
	switch {
	case text == "" || known[text]:
	case len(known) >= v.limit:
		return other
	case known == nil:
		v.Values[key] = map[string]bool{text: true}
	default:
		known[text] = true
	}
	return text
}
