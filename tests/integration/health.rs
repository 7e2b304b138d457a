//! Health as the real controllers leave it.

use crate::support::objects::*;
use crate::support::{Case, eventually};
use kdrift::model::*;

#[test]
fn a_failing_new_pod_fails_its_deployment_while_old_ones_serve() {
    let case = Case::new();
    case.write("shop/web.yaml", &[deployment("web", "web:1"), service("web")]);
    case.kubectl("apply -f shop");
    case.kdrift("status shop --wait").exits(0).says("pod/web-");
    case.kubectl("set image deployment/web main=missing:2");
    case.kdrift("status shop --wait").exits(2).says("ImagePullBackOff");
    // `diff` reads only the pods of what is not healthy.
    assert_eq!(case.report("diff shop")["Deployment/web"].text("health"), "Degraded");
    case.kubectl("set image deployment/web main=unready:3");
    eventually("a timeout", || {
        case.kdrift("status shop --wait --timeout 1s").exits(2).err.contains("not healthy after").then_some(())
    });
}

#[test]
fn with_no_manifests_the_namespace_is_shown() {
    let case = Case::new();
    case.apply(&[deployment("web", "web:1"), config_map("settings", "a")]);
    let document = case.kdrift("status --wait -o json").exits(0).json();
    let app = &document["apps"][0];
    assert_eq!((app.text("source"), app.has("sync")), ("unmanaged", false));
    assert_eq!(app["resources"][1]["children"][0].items("children").len(), 2);
}

#[test]
fn a_rule_in_cel_decides_for_a_custom_kind() {
    let case = Case::new();
    case.apply(&[definition("cel.kdrift.test/v1", "Queue")]);
    case.kubectl("wait --for condition=Established crd/queues.cel.kdrift.test");
    case.write(
        "shop/all.yaml",
        &[object("cel.kdrift.test/v1", "Queue", "q", json!({"spec": {"shards": 3}, "status": {"shards": 2}}))],
    );
    case.kubectl("apply -f shop");
    assert_eq!(case.report("status shop")["Queue/q"].text("health"), "Unknown");
    case.write_text("kdrift.yaml", "health:\n- kind: Queue\n  degraded: self.status.shards < self.spec.shards\n");
    assert_eq!(case.report("status shop")["Queue/q"].text("health"), "Degraded");
}
