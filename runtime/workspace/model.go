package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
)

// Model chooses a language model, for a workspace or for one agent.
type Model struct {
	// Provider is anthropic, openai, ollama or scripted. Empty leaves it to the environment.
	Provider string `yaml:"provider"`
	// Name is the model, as its provider calls it.
	Name      string `yaml:"name"`
	BaseURL   string `yaml:"base_url"`
	APIKeyRef string `yaml:"api_key_ref"`
	// Script is the scripted provider's file. Setting it implies that provider.
	Script string `yaml:"script"`
	// FallbackScript answers when neither this section nor the environment gives a provider.
	FallbackScript string `yaml:"fallback_script"`
}

// With returns m as an agent's own section changes it. Another provider inherits only the fallback, and
// another address does not inherit the key.
func (m Model) With(agent Model) Model {
	m.Provider, agent.Provider = m.provider(), agent.provider()
	m.FallbackScript = cmp.Or(agent.FallbackScript, m.FallbackScript)
	if agent.FallbackScript = m.FallbackScript; agent.Provider != "" && agent.Provider != m.Provider {
		return agent
	}
	if agent.BaseURL != "" && agent.BaseURL != m.BaseURL {
		m.BaseURL, m.APIKeyRef = agent.BaseURL, ""
	}
	m.Name, m.APIKeyRef, m.Script = cmp.Or(agent.Name, m.Name), cmp.Or(agent.APIKeyRef, m.APIKeyRef), cmp.Or(agent.Script, m.Script)
	return m
}

func (m Model) provider() string {
	if m.Provider == "" && m.Script != "" {
		return "scripted"
	}
	return m.Provider
}

// Validate reports the first mistake. Check an agent's section after [Model.With].
func (m Model) Validate() error {
	provider, served := m.provider(), m.BaseURL != "" || m.APIKeyRef != ""
	switch {
	case !slices.Contains([]string{"", "anthropic", "openai", "ollama", "scripted"}, provider):
		return fmt.Errorf("model.provider is %q: use anthropic, openai, ollama or scripted", provider)
	case (provider == "scripted") != (m.Script != ""):
		return errors.New("model.script and provider: scripted go together")
	case served && (provider == "" || provider == "scripted"):
		return errors.New("model.base_url and model.api_key_ref need a provider: anthropic, openai or ollama")
	case m.BaseURL != "":
		return CheckBaseURL("model.base_url", m.BaseURL)
	}
	return nil
}

// CheckBaseURL reports whether a setting can be a model server's address. The error leaves the
// value out, since a wrong one may hold a secret.
func CheckBaseURL(setting, value string) error {
	u, err := url.Parse(value)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" {
		return fmt.Errorf("%s must be an http or https URL with no password or query", setting)
	}
	return nil
}
