package foreign

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/swarmkit/swarmkit/semconv"
)

// Libraries keep prompts and answers under hundreds of keys, and new ones appear monthly, so content is
// told by the words of its key rather than by a list of keys.
var (
	contentWords = wordClasses(map[semconv.Class]string{
		semconv.Input: "input inputs prompt prompts instruction instructions args arguments argument parameters params kwargs " +
			"query question messages history tools definitions functions description template variables schema request " +
			"task tasks agents backstory goal ctx value values",
		semconv.Output: "output outputs completion completions result results response responses answer choice choices " +
			"message content contents text document documents vector embeddings reasoning thinking events data body",
	})
	// factWords end the keys that describe content without holding it.
	factWords = wordClasses(map[semconv.Class]string{
		semconv.Fact: "id ids name names role type kind model status reason reasons version timestamp format formats " +
			"tier fingerprint count tokens method url effort provider level",
	})
	// factSpaces are the conventions that say nothing about models. Errors are among them: they are never cut.
	factSpaces = wordClasses(map[semconv.Class]string{
		semconv.Fact: "exception error http url server client network rpc messaging code thread process host service telemetry k8s cloud",
	})
)

func wordClasses(lists map[semconv.Class]string) map[string]semconv.Class {
	classes := map[string]semconv.Class{}
	for class, list := range lists {
		for word := range strings.FieldsSeq(list) {
			classes[word] = class
		}
	}
	return classes
}

// appendWords splits a key at punctuation, digits and the humps of camel case.
func appendWords(found []string, key string) []string {
	start, lower := 0, false
	for i, r := range key + "." {
		if letter := unicode.IsLetter(r); !letter || lower && unicode.IsUpper(r) {
			if start < i {
				found = append(found, strings.ToLower(key[start:i]))
			}
			if start = i; !letter {
				start += utf8.RuneLen(r)
			}
		}
		lower = unicode.IsLower(r)
	}
	return found
}

// classOf says whether an attribute is a fact, or what went into or came out of a model or a tool.
// The first word of content decides which: llm.output_messages.0.message.content is output.
func classOf(key string) semconv.Class {
	if _, known := meanings[key]; known {
		return semconv.Fact
	}
	parts := appendWords(make([]string, 0, 16), key)
	if len(parts) == 0 {
		return semconv.Fact
	}
	_, plain := factSpaces[parts[0]]
	_, describes := factWords[parts[len(parts)-1]]
	if plain && parts[len(parts)-1] != "body" || describes {
		return semconv.Fact
	}
	for _, word := range parts {
		if class, ok := contentWords[word]; ok {
			return class
		}
	}
	return semconv.Fact
}

// classOfEvent says what the content of a GenAI event or log record is, by its name.
func classOfEvent(name string) semconv.Class {
	switch {
	case !strings.HasPrefix(name, "gen_ai."):
		return semconv.Fact
	case strings.HasSuffix(name, ".message") || strings.HasSuffix(name, "prompt"):
		return semconv.Input
	}
	return semconv.Output
}
