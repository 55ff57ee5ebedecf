# Only the architecture's own scaling.
_target_: zoo.models.transform.TransformSettings
