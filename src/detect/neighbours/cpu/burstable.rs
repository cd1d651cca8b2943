/// Whether an instance type runs on CPU credit, so that its steal is probably its own doing.
pub(super) fn is_burstable(instance_type: &str) -> bool {
    let name = instance_type.to_ascii_lowercase();
    let has_generation_after = |prefix: &str| {
        name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    // The dot tells AWS's t3.large from GCE's t2d-standard-4, which is not burstable.
    let on_aws = has_generation_after("t") && name.contains('.');
    let on_gce = ["e2-", "f1-", "g1-"].iter().any(|family| name.starts_with(family))
        && name.split('-').any(|size| matches!(size, "micro" | "small" | "medium"));
    on_aws || on_gce || has_generation_after("standard_b")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_types_that_run_on_credit_are_burstable() {
        for name in
            ["t3a.medium", "t4g.nano", "e2-medium", "g1-small", "Standard_B2ms", "standard_b4as_v2"]
        {
            assert!(is_burstable(name), "{name}");
        }
        for name in
            ["", "m5.large", "trn1.2xlarge", "t2d-standard-4", "e2-standard-4", "Standard_D2s_v5"]
        {
            assert!(!is_burstable(name), "{name}");
        }
    }
}
