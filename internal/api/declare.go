package api

// Declare names a call for a client that cannot import its implementation, which passes
// [Endpoint.Name] to [Define].
func Declare[Req, Resp any](name string) Endpoint[Req, Resp] { return Endpoint[Req, Resp]{name} }

// Name returns the call's path after [Prefix].
func (e Endpoint[Req, Resp]) Name() string { return e.name }
