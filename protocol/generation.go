package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// ID names one generation for ever. It is random, so it says nothing of the
// secret content.
type ID string

var idPattern = regexp.MustCompile(`^[0-9a-z]{1,32}$`)

// Var is one variable of MinIO's environment.
type Var struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// File is a file below MinIO's certificate directory.
type File struct {
	Path string `json:"path"`
	Data []byte `json:"data"`
}

// Content is everything that the servers of a tenant must agree on.
type Content struct {
	// Env is sorted by name and includes MINIO_ARGS and the root credentials.
	Env []Var `json:"env"`
	// Flags follow "server --address :9000 --certs-dir DIR".
	Flags []string `json:"flags,omitempty"`
	// Pools is in the order of MINIO_ARGS.
	Pools        Pools  `json:"pools"`
	Image        string `json:"image"`
	TLS          bool   `json:"tls,omitempty"`
	RestartToken string `json:"restartToken,omitempty"`
	// CAs are the trusted certificates, with paths that start with "CAs/".
	CAs []File `json:"cas,omitempty"`
	// Leaves are certificates and keys. MinIO reloads them while it runs, so
	// their data may be renewed within a generation, if CAs vouches for it.
	Leaves []File `json:"leaves,omitempty"`
}

// Same reports whether servers could go from c to other without a restart.
func (c Content) Same(other Content) bool {
	samePath := func(a, b File) bool { return a.Path == b.Path }
	sameFile := func(a, b File) bool { return a.Path == b.Path && bytes.Equal(a.Data, b.Data) }
	return slices.Equal(c.Env, other.Env) &&
		slices.Equal(c.Flags, other.Flags) &&
		slices.Equal(c.Pools, other.Pools) &&
		c.Image == other.Image && c.TLS == other.TLS && c.RestartToken == other.RestartToken &&
		slices.EqualFunc(c.CAs, other.CAs, sameFile) &&
		slices.EqualFunc(c.Leaves, other.Leaves, samePath)
}

// Getenv returns the value of a variable, or "".
func (c Content) Getenv(name string) string {
	if i := slices.IndexFunc(c.Env, func(v Var) bool { return v.Name == name }); i >= 0 {
		return c.Env[i].Value
	}
	return ""
}

// RootCredentials returns the root user and password, in either spelling.
func (c Content) RootCredentials() (user, password string) {
	get := func(name string) string { return strings.TrimSpace(c.Getenv(name)) }
	user, password = get("MINIO_ROOT_USER"), get("MINIO_ROOT_PASSWORD")
	if user != "" && password != "" {
		return user, password
	}
	return get("MINIO_ACCESS_KEY"), get("MINIO_SECRET_KEY")
}

// Generation is one numbered Content. It holds secrets, so it lives only in
// the generation Secret and on the pod's disk.
type Generation struct {
	Number uint64 `json:"number"`
	ID     ID     `json:"id"`
	Content
}

// Ref returns what the record and gossip may know of the generation.
func (g Generation) Ref() Ref {
	return Ref{Number: g.Number, ID: g.ID, Pools: g.Pools, Image: g.Image}
}

// Validate refuses what could not be staged faithfully. Its errors quote no value.
func (g Generation) Validate() error {
	if err := g.Ref().validate(); err != nil {
		return err
	}
	for i, v := range g.Env {
		if v.Name == "" || strings.ContainsAny(v.Name, "= \t\r\n\x00") || v.Name[0] == '#' {
			return fmt.Errorf("variable %d has an invalid name", i+1)
		}
		if strings.ContainsAny(v.Value, "\n\x00") {
			return fmt.Errorf("%s holds a line break or NUL", v.Name)
		}
		// JSON would replace the bytes, and MinIO would get another value.
		if !utf8.ValidString(v.Name) || !utf8.ValidString(v.Value) {
			return fmt.Errorf("%q is not valid UTF-8", v.Name)
		}
		if len(v.Name)+len(v.Value) > MaxVarSize {
			return fmt.Errorf("%s is longer than %d bytes", v.Name, MaxVarSize)
		}
	}
	for _, f := range slices.Concat(g.CAs, g.Leaves) {
		if !fs.ValidPath(f.Path) || f.Path == "." {
			return fmt.Errorf("certificate path %q leaves the certificate directory", f.Path)
		}
	}
	return nil
}

// Ref names a generation without its secrets.
type Ref struct {
	Number uint64 `json:"number"`
	ID     ID     `json:"id"`
	Pools  Pools  `json:"pools"`
	Image  string `json:"image"`
	// Binary is the SHA-256 of the MinIO binary. The members agree on it when
	// a round opens, so a proposal has none.
	Binary string `json:"binary,omitempty"`
}

// Is reports whether both exist and name the same generation.
func (r *Ref) Is(other *Ref) bool { return r != nil && other != nil && r.ID == other.ID }

func (r Ref) validate() error {
	if r.Number == 0 || !idPattern.MatchString(string(r.ID)) {
		return errors.New("a generation needs a number and an ID of lower-case letters and digits")
	}
	return r.Pools.validate()
}
