package price

import (
	"regexp"
	"strings"
)

// maxName is longer than any real provider and model name, a Bedrock ARN included.
const maxName = 512

type key struct{ provider, model string }

// clone keeps a remembered name from holding on to the payload it was cut from.
func (k key) clone() key { return key{strings.Clone(k.provider), strings.Clone(k.model)} }

// providers maps the first word of a provider's name, as libraries spell it, to its genai-prices id.
var providers = map[string]string{
	"openai": "openai", "anthropic": "anthropic", "azure": "azure", "az": "azure", "azureopenai": "azure",
	"aws": "aws", "bedrock": "aws", "amazon": "aws",
	"google": "google", "gcp": "google", "gemini": "google", "vertex": "google", "vertexai": "google",
	"x": "x-ai", "xai": "x-ai", "mistral": "mistral", "mistralai": "mistral", "cohere": "cohere",
	"deepseek": "deepseek", "groq": "groq", "cerebras": "cerebras", "perplexity": "perplexity",
	"together": "together", "togetherai": "together", "fireworks": "fireworks", "openrouter": "openrouter",
	"moonshot": "moonshotai", "voyage": "voyageai", "ollama": "ollama", "hosted": "vllm", "vllm": "vllm",
}

var selfHosted = map[string]bool{"ollama": true, "vllm": true, "lmstudio": true, "llamacpp": true, "local": true}

// providerID returns one spelling of a provider: openai.chat is openai, and gcp.vertex_ai is google.
func providerID(name string) (id string, known bool) {
	name = strings.ToLower(strings.TrimSpace(name))
	word := name
	if end := strings.IndexAny(name, "._- "); end >= 0 {
		word = name[:end]
	}
	// openai-compatible names a protocol, not a seller.
	if id, ok := providers[word]; ok && !strings.Contains(name, "compatible") {
		return id, true
	}
	return name, false
}

var (
	// resourcePath is what Google and Bedrock put before a model's name.
	resourcePath = regexp.MustCompile(`^(?:(?:projects/.*/|publishers/.*/)?models/|arn:aws[^/]*/)`)
	bedrockID    = regexp.MustCompile(`^(?:(?:us|us-gov|eu|apac|au|jp|ca|regional)\.)?((?:global\.)?[a-z]+\.[a-z].*?)(?:-v\d+(?::\d+)?)?$`)
	fineTuned    = regexp.MustCompile(`^(ft:[^:]+):.*`)
	snapshot     = regexp.MustCompile(`[-@](?:20\d\d-\d\d-\d\d|20\d{6}|00\d|latest)$`)
)

// modelID returns one spelling of a model's name.
func modelID(name string) string {
	name = resourcePath.ReplaceAllString(strings.ToLower(strings.TrimSpace(name)), "")
	name = bedrockID.ReplaceAllString(name, "$1")
	name = fineTuned.ReplaceAllString(name, "$1")
	return strings.ReplaceAll(name, ".", "-")
}

// read lists the keys under which a call's price may be filed, the most particular first.
func read(call key) []key {
	provider, _ := providerID(call.provider)
	named := []key{{provider, modelID(call.model)}}
	// Gateways put the route before the name: openrouter/openai/gpt-5, or openai:gpt-5. Where the call
	// has a provider, the prefix may only name the model's maker, so it does not replace the provider.
	for rest := call.model; ; {
		end := strings.IndexAny(rest, "/:")
		if end < 0 {
			break
		}
		route, known := providerID(rest[:end])
		if !known {
			break
		}
		if provider == "" || provider == "litellm" || selfHosted[route] {
			provider = route
			named[0].provider = route
		}
		rest = rest[end+1:]
		named = append(named, key{provider, modelID(rest)})
	}
	var exact, general []key
	for _, k := range named {
		for _, model := range []string{k.model, snapshot.ReplaceAllString(k.model, "")} {
			exact, general = append(exact, key{k.provider, model}), append(general, key{anyProvider, model})
		}
	}
	return append(exact, general...)
}
