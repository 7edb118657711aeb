"""How the report words the probes: their figure's title and numbers, their table's codes, and their terms."""

from countlens.analyses.analysis import Numbers

NUMBERS = {
    "layers": Numbers("probes", "split scaling representation layer accuracy ci_low ci_high", across="representation")
}

TITLES = {"layers": "Probes on each layer"}

WORDS = {
    "representation": "read from",
    "split": "test",
    "paper": "the paper's folds",
    "layout": "layouts held out",
    "object": "layouts and objects held out",
    "shuffled": "shuffled labels",
    "split: none": "logit lens",
    "scaling: none": "states as they are",
    "standard": "standardised states",
    "Enc": "vision encoder",
    "Enc_random": "random encoder",
    "V_mean": "image tokens' mean",
    "V_last": "last image token",
    "H_mean": "all tokens' mean",
    "H_last": "prompt's last token",
    "Answer": "answer position",
    "Lens": "own output layer",
    "Lens_digits": "the same, digits only",
    "Out": "the same, no norm",
    "pixels": "16 x 16 pixels",
    "representation: area": "lit area alone",
    "representation: size": "objects' size alone",
}

TERMS = {
    "Probe": "A linear classifier that is trained to read the count from one layer, and tested on other images. It "
    "shows what can be read there, and not what the model uses.",
    "Fold": "One of the parts into which the images are divided. Each is tested in turn, after training on the others. "
    "The paper's folds let a probe train on a layout that it is then tested on.",
    "Shuffled labels": "A control: probes that learn counts in a random order should stay at the chance level.",
    "Logit lens": "The model's own output layer, put on an earlier layer. Nothing is trained for it.",
}
