package config

// Kinesis is the LAG_KINESIS_ settings.
type Kinesis struct {
	Region string `desc:"AWS region of the streams; setting it turns Kinesis on"`
}

func (k *Kinesis) validate() error { return nil }
