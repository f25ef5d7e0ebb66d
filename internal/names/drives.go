package names

// Drive is the condition of one data volume.
type Drive struct {
	// Path is the mount point in the minio container.
	Path string `json:"path"`
	// Problem says why the drive cannot be written.
	Problem string `json:"problem,omitempty"`
	// Formatted says that the drive holds a format.json, and Deployment is the ID in it.
	Formatted  bool   `json:"formatted,omitempty"`
	Deployment string `json:"deployment,omitempty"`
	// Place is where that file puts the drive. It is zero if the file does not tell.
	Place Place `json:"place,omitzero"`
	// Elsewhere is the sub-path at which a drive that is not Formatted has a store after all.
	Elsewhere string `json:"elsewhere,omitempty"`
}

// Place is a drive's place in its pool.
type Place struct {
	// Pool tells pools apart. It is the ID of the pool's first drive, which a replacement inherits.
	Pool string `json:"pool"`
	// Index counts from 0 to below Of, with the server varying fastest.
	Index int `json:"index"`
	Of    int `json:"of"`
}

// Inspection is what a pod that runs no MinIO sees on its drives.
type Inspection struct {
	// SubPath is the directory of each drive that was looked at.
	SubPath string  `json:"subPath"`
	Drives  []Drive `json:"drives"`
	// HeldData says that the record had verified a server on this pod when the agent wrote this.
	HeldData bool `json:"heldData,omitempty"`
}
