from stacks.app import synth

synth()
