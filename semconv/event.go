package semconv

import "slices"

// Role says what an event does to its scope.
type Role uint8

// The roles of an event.
const (
	Within Role = iota
	Opens
	Closes
	Delta
)

// Class says how redaction treats a payload field.
type Class uint8

// The classes of a payload field. A fact is masked but never summarised.
const (
	Fact Class = iota
	Input
	Output
)

// Definition describes one event of the catalogue.
type Definition struct {
	Name string
	// Scope is empty for an event that belongs to whichever scope is open.
	Scope                  Scope
	Role                   Role
	Facts, Inputs, Outputs []string
}

var byName = func() map[string]*Definition {
	m := make(map[string]*Definition, len(catalogue))
	for i := range catalogue {
		m[catalogue[i].Name] = &catalogue[i]
	}
	return m
}()

// Lookup returns the definition of an event name, or nil for a producer's own name.
func Lookup(name string) *Definition { return byName[name] }

// Catalogue lists every defined event.
func Catalogue() []Definition { return slices.Clone(catalogue) }

// ClassOf classes a top-level payload key. It accepts a nil definition. A key that nobody
// declared may hold anything, so it counts as output.
func (d *Definition) ClassOf(key string) Class {
	switch {
	case d != nil && slices.Contains(d.Facts, key), slices.Contains(commonFacts, key):
		return Fact
	case d != nil && slices.Contains(d.Inputs, key), key == "inputs":
		return Input
	}
	return Output
}
