// The shaders of ti.ui. The renderer puts the constants LIGHTS and TWO_SIDED before this text.
// An attribute with fewer components than its type is filled from (0, 0, 0, 1).

struct Light {
    place: vec4f,
    color: vec4f,
}

// Lighting is worked out in the eye's coordinates, in which the eye looks down the z axis.
struct View {
    to_eye: mat4x4f,
    projection: mat4x4f,
    size: vec4f,
    ambient: vec4f,
    lights: array<Light, LIGHTS>,
}

@group(0) @binding(0) var<uniform> view: View;

fn unit(v: vec3f) -> vec3f {
    return v * inverseSqrt(max(dot(v, v), 1e-30));
}

fn lit(color: vec4f, place: vec3f, normal: vec3f) -> vec4f {
    var light = view.ambient.rgb;
    for (var i = 0; i < LIGHTS; i++) {
        light += view.lights[i].color.rgb * facing(normal, view.lights[i].place.xyz - place);
    }
    return vec4f(color.rgb * light, color.a);
}

fn facing(normal: vec3f, to_light: vec3f) -> f32 {
    let cosine = dot(normal, to_light) * inverseSqrt(max(dot(to_light, to_light), 1e-30));
    return select(max(cosine, 0), abs(cosine), TWO_SIDED);
}

// The corners of a square from -1 to 1, as a strip of two triangles.
fn square(corner: u32) -> vec2f {
    return vec2f(f32(corner & 1), f32(corner >> 1)) * 2 - 1;
}

// ---- Triangles and lines, which are not lit ----

struct Colored {
    @builtin(position) position: vec4f,
    @location(0) color: vec3f,
}

fn projected(place: vec4f) -> vec4f {
    return view.projection * (view.to_eye * place);
}

@vertex fn triangles(@location(0) place: vec4f, @location(1) color: vec3f) -> Colored {
    return Colored(projected(place), color);
}

// An end that lies behind the near plane would project to the wrong side, so it moves to that plane.
fn in_front(end: vec4f, other: vec4f) -> vec4f {
    let behind = end.z - end.w;
    let other_behind = other.z - other.w;
    let is_cut = behind > 0 && other_behind < 0;
    return select(end, mix(end, other, behind / (behind - other_behind)), is_cut);
}

// The width is in pixels, plus a share of the height.
@vertex fn lines(
    @builtin(vertex_index) corner: u32,
    @location(0) first: vec4f,
    @location(1) second: vec4f,
    @location(2) first_color: vec3f,
    @location(3) second_color: vec3f,
    @location(4) width: vec2f,
) -> Colored {
    let a = in_front(projected(first), projected(second));
    let b = in_front(projected(second), projected(first));
    let along = unit(vec3f((b.xy / b.w - a.xy / a.w) * view.size.xy, 0));
    let across = vec2f(-along.y, along.x) * (width.x + width.y * view.size.y) / view.size.xy;
    let side = square(corner);
    let end = select(a, b, side.x > 0);
    let color = select(first_color, second_color, side.x > 0);
    return Colored(vec4f(end.xy + side.y * end.w * across, end.zw), color);
}

@fragment fn plain(in: Colored) -> @location(0) vec4f {
    return vec4f(in.color, 1);
}

// ---- Circles ----

struct Circle {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(linear) offset: vec2f,
    @location(1) color: vec3f,
}

@vertex fn circles(
    @builtin(vertex_index) corner: u32,
    @location(0) centre: vec2f,
    @location(1) radius: f32,
    @location(2) color: vec3f,
) -> Circle {
    let offset = square(corner);
    let place = centre + offset * radius * view.size.y / view.size.xy;
    return Circle(vec4f(2 * place - 1, 0, 1), offset, color);
}

@fragment fn disc(in: Circle) -> @location(0) vec4f {
    if dot(in.offset, in.offset) >= 1 { discard; }
    return vec4f(in.color, 1);
}

// ---- Particles: each is a disc that faces the eye, with a sphere's normals and depths ----

struct Particle {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(linear) offset: vec2f,
    @location(1) @interpolate(flat) sphere: vec4f,
    @location(2) @interpolate(flat) color: vec4f,
}

struct Deep {
    @location(0) color: vec4f,
    @builtin(frag_depth) depth: f32,
}

// One triangle around the disc costs less to set up than a square of two.
@vertex fn particles(
    @builtin(vertex_index) corner: u32,
    @location(0) centre: vec4f,
    @location(1) radius: f32,
    @location(2) color: vec4f,
) -> Particle {
    let offset = vec2f((f32(corner) - 1) * sqrt(3.0), select(-1.0, 2.0, corner == 1));
    let middle = (view.to_eye * centre).xyz;
    let position = view.projection * vec4f(middle.xy + offset * radius, middle.z, 1);
    return Particle(position, offset, vec4f(middle, abs(radius)), color);
}

@fragment fn sphere(in: Particle) -> Deep {
    let rest = 1 - dot(in.offset, in.offset);
    if rest <= 0 { discard; }
    let normal = vec3f(in.offset, sqrt(rest));
    let place = in.sphere.xyz + normal * in.sphere.w;
    let depth = view.projection[2].zw * place.z + view.projection[3].zw;
    return Deep(lit(in.color, place, normal), select(1, depth.x / depth.y, depth.x < depth.y));
}

// ---- Meshes ----

struct Surface {
    @builtin(position) position: vec4f,
    @location(0) place: vec3f,
    @location(1) normal: vec3f,
    @location(2) color: vec4f,
}

fn on_surface(place: vec4f, normal: vec3f, color: vec4f) -> Surface {
    let seen = view.to_eye * place;
    let turned = view.to_eye * vec4f(normal, 0);
    return Surface(view.projection * seen, seen.xyz / seen.w, unit(turned.xyz), color);
}

@vertex fn mesh(
    @location(0) place: vec4f, @location(1) normal: vec3f, @location(2) color: vec4f,
) -> Surface {
    return on_surface(place, normal, color);
}

// The transform comes by rows. Its inverse transpose, which normals need, is made of cross products.
@vertex fn instances(
    @location(0) place: vec4f, @location(1) normal: vec3f, @location(2) color: vec4f,
    @location(3) x: vec4f, @location(4) y: vec4f, @location(5) z: vec4f, @location(6) w: vec4f,
) -> Surface {
    let cofactors = mat3x3f(cross(y.xyz, z.xyz), cross(z.xyz, x.xyz), cross(x.xyz, y.xyz));
    let mirror = select(1.0, -1.0, dot(x.xyz, cofactors[0]) < 0);
    return on_surface(place * mat4x4f(x, y, z, w), normal * cofactors * mirror, color);
}

@fragment fn surface(in: Surface) -> @location(0) vec4f {
    return lit(in.color, in.place, unit(in.normal));
}

// ---- Images. A column of the image is a row of its texture. ----

@group(0) @binding(1) var picture: texture_2d<f32>;
@group(0) @binding(2) var smoothly: sampler;

struct Textured {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(linear) place: vec2f,
}

@vertex fn image(@builtin(vertex_index) corner: u32) -> Textured {
    let place = square(corner);
    return Textured(vec4f(place, 0, 1), place.yx / 2 + 0.5);
}

@fragment fn sampled(in: Textured) -> @location(0) vec4f {
    return textureSample(picture, smoothly, in.place);
}
