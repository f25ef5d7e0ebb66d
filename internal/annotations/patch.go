// Package annotations changes some of an object's annotations, and nothing else of it.
package annotations

import "encoding/json"

// Patch sets each annotation of Values or, where the value is "", removes it.
type Patch struct {
	Values map[string]string
	// UID and ResourceVersion, if set, make it fail on any other object or version.
	UID, ResourceVersion string
}

// JSON returns it as a merge patch.
func (p Patch) JSON() []byte {
	type metadata struct {
		UID             string             `json:"uid,omitempty"`
		ResourceVersion string             `json:"resourceVersion,omitempty"`
		Annotations     map[string]*string `json:"annotations"`
	}
	values := map[string]*string{}
	for key, value := range p.Values {
		values[key] = nil
		if value != "" {
			values[key] = &value
		}
	}
	patch, _ := json.Marshal(map[string]metadata{"metadata": {p.UID, p.ResourceVersion, values}}) // strings always encode
	return patch
}
