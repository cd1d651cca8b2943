use serde_json::Value;

use super::cluster::TAINT;

/// A Node, with short ways to its marks. What is absent reads as empty.
#[derive(Debug)]
pub(crate) struct Marked(pub Value);

impl Marked {
    pub(crate) fn version(&self) -> &str {
        self.0["metadata"]["resourceVersion"].as_str().unwrap()
    }

    pub(crate) fn label(&self, name: &str) -> &str {
        self.0["metadata"]["labels"][format!("partywall.io/{name}")].as_str().unwrap_or("")
    }

    pub(crate) fn annotation(&self, name: &str) -> Value {
        let text = self.0["metadata"]["annotations"][format!("partywall.io/{name}")].as_str();
        text.map_or(Value::Null, |text| serde_json::from_str(text).unwrap())
    }

    pub(crate) fn condition(&self, kind: &str) -> &Value {
        let mut conditions = self.0["status"]["conditions"].as_array().unwrap().iter();
        conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
    }

    pub(crate) fn taints(&self) -> Vec<Value> {
        self.0["spec"]["taints"].as_array().cloned().unwrap_or_default()
    }

    /// As `value:effect`.
    pub(crate) fn taint(&self) -> String {
        let ours = self.taints().into_iter().filter(|taint| taint["key"] == TAINT);
        let text =
            |taint: Value| format!("{}:{}", taint["value"], taint["effect"]).replace('"', "");
        ours.map(text).collect::<Vec<_>>().join(",")
    }

    pub(crate) fn is_ok(&self) -> bool {
        self.label("isolation") == "ok" && self.condition("IsolationBreached")["status"] == "False"
    }
}
