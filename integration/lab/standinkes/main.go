// Command standinkes stands in for KES in the lab. It is no key server to keep data with.
//
// It takes KES's arguments and the tls and policy parts of its configuration,
// knows clients by the hash of their key, and answers the calls that MinIO needs
// in order to encrypt. Its keys follow from keystore.standin.secret, so all replicas agree.
package main

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"os"
	"slices"

	"sigs.k8s.io/yaml"
)

type config struct {
	Address  string
	TLS      struct{ Cert, Key string }
	Policy   map[string]struct{ Identities []string }
	Keystore struct{ StandIn struct{ Secret string } }
}

type message struct {
	Context    []byte `json:"context,omitempty"`
	Plaintext  []byte `json:"plaintext,omitempty"`
	Ciphertext []byte `json:"ciphertext,omitempty"`
}

func main() {
	flags := flag.NewFlagSet("server", flag.ExitOnError)
	path := flags.String("config", "", "the configuration file")
	flags.String("auth", "", "ignored")
	if len(os.Args) < 2 || os.Args[1] != "server" || flags.Parse(os.Args[2:]) != nil {
		log.Fatal("usage: standinkes server --config=FILE")
	}
	text, err := os.ReadFile(*path)
	if err != nil {
		log.Fatal(err)
	}
	var c config
	if err := yaml.Unmarshal([]byte(os.ExpandEnv(string(text))), &c); err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/key/{operation}/{name}", c.useKey)
	mux.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) })
	server := &http.Server{Addr: c.Address, Handler: mux, TLSConfig: &tls.Config{ClientAuth: tls.RequireAnyClientCert}}
	log.Fatal(server.ListenAndServeTLS(c.TLS.Cert, c.TLS.Key))
}

func (c config) knows(r *http.Request) bool {
	sum := sha256.Sum256(r.TLS.PeerCertificates[0].RawSubjectPublicKeyInfo)
	for _, policy := range c.Policy {
		if slices.Contains(policy.Identities, hex.EncodeToString(sum[:])) {
			return true
		}
	}
	return false
}

func (c config) useKey(w http.ResponseWriter, r *http.Request) {
	if !c.knows(r) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusForbidden)
		_, _ = w.Write([]byte(`{"message":"not authorized: insufficient permissions"}`))
		return
	}
	key := sha256.Sum256([]byte(c.Keystore.StandIn.Secret + "/" + r.PathValue("name")))
	block, _ := aes.NewCipher(key[:]) // The size is right.
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	var in, out message
	err := json.NewDecoder(r.Body).Decode(&in)
	switch r.PathValue("operation") {
	case "create":
		return
	case "generate":
		out.Plaintext = make([]byte, 32)
		_, _ = rand.Read(out.Plaintext)
		out.Ciphertext = sealer.Seal(nil, nil, out.Plaintext, in.Context)
	case "decrypt":
		out.Plaintext, err = sealer.Open(nil, nil, in.Ciphertext, in.Context)
	default:
		http.NotFound(w, r)
		return
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_ = json.NewEncoder(w).Encode(out)
}
