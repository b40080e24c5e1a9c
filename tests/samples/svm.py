from samples import Sample
from samples.models import CLASSIFIER, NUMBERED, PEOPLE

SAMPLES = {"svm": CLASSIFIER, "svm_regression": NUMBERED, "one_class_svm": Sample(PEOPLE, {"features": "age"})}
