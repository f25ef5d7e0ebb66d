package v1beta1

import "lockstep.local/lockstep/operator/api/decode"

// UnmarshalJSON keeps one binding from failing the list of all. One whose spec cannot be decoded grants nothing.
func (b *PolicyBinding) UnmarshalJSON(data []byte) error {
	type plain PolicyBinding
	fault, err := decode.Object(data, (*plain)(b))
	if fault != "" {
		b.Spec = PolicyBindingSpec{}
	}
	return err
}
