package workspace

import "github.com/swarmkit/swarmkit/runtime/price"

// Pricing adds to the built-in prices.
type Pricing struct {
	// File is the path of a genai-prices data file.
	File   string           `yaml:"file"`
	Models []price.Override `yaml:"models"`
}

func (c *Config) validatePricing() error { return price.Validate(c.Pricing.Models) }

// Prices returns the workspace's price table.
func (w *Workspace) Prices() (*price.Table, error) {
	file := w.Pricing.File
	if file != "" {
		file = w.Path(file)
	}
	return price.New(file, w.Pricing.Models)
}
