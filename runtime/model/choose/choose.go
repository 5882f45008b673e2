// Package choose opens the provider that a workspace, an agent or the environment asks for.
// Importing it links both makers' SDKs.
package choose

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/anthropic"
	"github.com/swarmkit/swarmkit/runtime/model/openai"
	"github.com/swarmkit/swarmkit/runtime/model/scripted"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// NameVar is the environment variable that names the model when no section does.
const NameVar = "SWARMKIT_MODEL"

// service is a provider that is reached over HTTP.
type service struct {
	name, keyVar, urlVar string
	// home is the maker's own API, which needs a key and has a default model.
	home string
	open func(model.Endpoint) model.Provider
}

// services are in the order in which the environment is searched.
var services = []service{
	{"anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", anthropic.BaseURL, anthropic.New},
	{"openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", openai.BaseURL, openai.New},
	{"ollama", "", "OLLAMA_HOST", "", openai.NewOllama},
}

// Provider returns the workspace's provider as changed by an agent's section, which may be empty.
// With nothing set up, the error is a [*model.NotConfiguredError]. It makes no request, except to
// ask a compatible server for its models when none is named.
func Provider(ctx context.Context, w *workspace.Workspace, agent workspace.Model) (model.Provider, error) {
	config := w.Model.With(agent)
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if config.Provider == scripted.Name {
		script, err := scripted.Load(w.Path(config.Script))
		if err != nil {
			return nil, fmt.Errorf("model.script: %w", err)
		}
		return script, nil
	}
	for _, s := range services {
		if s.name == config.Provider || config.Provider == "" && s.inEnvironment() {
			return s.provider(ctx, w, config)
		}
	}
	if config.FallbackScript != "" {
		return Provider(ctx, w, workspace.Model{Script: config.FallbackScript})
	}
	return nil, &model.NotConfiguredError{}
}

func env(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// inEnvironment does not count ANTHROPIC_BASE_URL alone: other tools set it, with tokens of their own.
func (s service) inEnvironment() bool {
	return env(s.keyVar) != "" || s.name != "anthropic" && env(s.urlVar) != ""
}

func (s service) provider(ctx context.Context, w *workspace.Workspace, config workspace.Model) (model.Provider, error) {
	address, err := s.address(config)
	if err != nil {
		return nil, err
	}
	endpoint := model.Endpoint{BaseURL: address, Model: cmp.Or(config.Name, env(NameVar))}
	if endpoint.APIKey, err = s.key(w, config, address); err != nil {
		return nil, err
	}
	if endpoint.Model == "" && s.name != "anthropic" && address != s.home {
		if endpoint.Model, err = s.onlyModel(ctx, endpoint); err != nil {
			return nil, err
		}
	}
	return s.open(endpoint), nil
}

func (s service) address(config workspace.Model) (string, error) {
	setting, value := "model.base_url", config.BaseURL
	if value == "" {
		setting, value = s.urlVar, cmp.Or(env(s.urlVar), s.home)
	}
	if s.name != "ollama" {
		return strings.TrimRight(value, "/"), workspace.CheckBaseURL(setting, value)
	}
	address, err := openai.OllamaURL(value)
	if err != nil {
		return "", fmt.Errorf("%s: %w", setting, err)
	}
	return address, nil
}

// key returns the key for an address. The environment's key is meant for the environment's
// address, or with none for the maker's, and goes nowhere else.
func (s service) key(w *workspace.Workspace, config workspace.Model, address string) (string, error) {
	if config.APIKeyRef != "" {
		key, err := w.Secret(config.APIKeyRef)
		if err != nil {
			return "", fmt.Errorf("model.api_key_ref: %w", err)
		}
		return strings.TrimSpace(key), nil
	}
	key, meantFor := env(s.keyVar), strings.TrimRight(cmp.Or(env(s.urlVar), s.home), "/")
	switch {
	case key != "" && address == meantFor:
		return key, nil
	case address != s.home:
		return "", nil
	case key != "":
		return "", fmt.Errorf("%s needs a key, and %s is meant for %s: set model.api_key_ref", address, s.keyVar, s.urlVar)
	}
	return "", fmt.Errorf("%s needs a key: set %s or model.api_key_ref", address, s.keyVar)
}

// onlyModel returns a server's model if it has just one. Among several, a guess could pick one that
// cannot chat, or that runs in someone's cloud.
func (s service) onlyModel(ctx context.Context, endpoint model.Endpoint) (string, error) {
	const advice = "set model.name in workspace.yaml, or " + NameVar
	endpoint.Silence = 10 * time.Second
	names, err := openai.Models(ctx, s.name, endpoint)
	switch {
	case err != nil:
		return "", fmt.Errorf("no model is named (%s), and listing them failed: %w", advice, err)
	case len(names) == 0:
		return "", fmt.Errorf("%s has no models: install one", endpoint.BaseURL)
	case len(names) > 1:
		return "", fmt.Errorf("%s has %d models, such as %q: %s", endpoint.BaseURL, len(names), names[:min(len(names), 5)], advice)
	}
	return names[0], nil
}
