package stage

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"lockstep.local/lockstep/internal/minio"
	"lockstep.local/lockstep/protocol"
)

// MinIO may run under another user than the agent. The directories are the pod's own.
const (
	sharedFile = 0o644
	sharedDir  = 0o755
)

// Activate lays out a generation where MinIO reads it.
// Call it only while no MinIO runs: a user's admin restart reads
// these files again, and must find the running generation.
func (d *Disk) Activate(gen protocol.Generation) error {
	var file bytes.Buffer
	for _, v := range d.variables(gen) {
		// MinIO removes one outer pair of quotes and knows no escapes.
		fmt.Fprintf(&file, "export %s=\"%s\"\n", v.Name, v.Value)
	}
	if err := writeFile(d.configPath(), file.Bytes(), sharedFile); err != nil {
		return err
	}
	return d.InstallCertificates(gen)
}

// Environment is what to start MinIO with. It gets its variables this way too,
// because it reads some before the file.
func (d *Disk) Environment(gen protocol.Generation) (env []string) {
	for _, v := range d.variables(gen) {
		env = append(env, v.Name+"="+v.Value)
	}
	return env
}

func (d *Disk) variables(gen protocol.Generation) []protocol.Var {
	own := []protocol.Var{{Name: "MINIO_CONFIG_ENV_FILE", Value: d.configPath()}, {Name: minio.GenerationMarker, Value: string(gen.ID)}}
	return slices.Concat(gen.Env, own)
}

func (d *Disk) configPath() string { return filepath.Join(d.dirs.Config, "config.env") }

// InstallCertificates makes the certificate directory hold those of gen alone.
// MinIO picks up renewed leaves while it runs.
func (d *Disk) InstallCertificates(gen protocol.Generation) error {
	root := d.dirs.Certs
	wanted := map[string]bool{root: true, filepath.Join(root, "CAs"): true}
	if err := os.MkdirAll(filepath.Join(root, "CAs"), sharedDir); err != nil {
		return err
	}
	for _, file := range slices.Concat(gen.CAs, gen.Leaves) {
		path := filepath.Join(root, file.Path)
		for p := path; !wanted[p]; p = filepath.Dir(p) {
			wanted[p] = true
		}
		if old, err := fs.ReadFile(os.DirFS(root), file.Path); err == nil && bytes.Equal(old, file.Data) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), sharedDir); err != nil {
			return err
		}
		if err := writeFile(path, file.Data, sharedFile); err != nil {
			return err
		}
	}
	return removeUnwanted(root, wanted)
}

func removeUnwanted(dir string, wanted map[string]bool) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case !wanted[path]:
			err = os.RemoveAll(path)
		case entry.IsDir():
			err = removeUnwanted(path, wanted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
