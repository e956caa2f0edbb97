package config

// Druid is the LAG_DRUID_ settings.
type Druid struct {
	URL          List   `desc:"Overlords or Routers, tried in turn"`
	Username     string `desc:"basic auth user"`
	Password     Secret `desc:"basic auth password"`
	PasswordFile string `split_words:"true" desc:"file that holds the password"`
	Supervisors  List   `desc:"supervisors that must exist; they are read even when no listing shows them"`
}

func (d *Druid) validate() error {
	return d.Password.check("LAG_DRUID_PASSWORD", d.PasswordFile)
}
