<!-- Two arms behind a table whose top is z = 0. Each episode adds its own objects and rope. -->
<mujoco model="tabletop">
  <compiler angle="radian"/>
  <!-- Elliptic cones with a high impratio keep held and resting objects from creeping. -->
  <option timestep="0.005" integrator="implicitfast" cone="elliptic" impratio="10" tolerance="1e-7"/>
  <default>
    <geom density="500" friction="0.5 0.005 0.0001" solref="0.01 1" solimp="0.95 0.99 0.001"/>
    <!-- Rolling friction, without which a ball or a fallen can never stops. -->
    <default class="round">
      <geom condim="6" friction="0.5 0.005 0.003"/>
    </default>
    <default class="rope">
      <geom type="capsule" density="700"/>
      <joint type="hinge" limited="true" range="-0.8 0.8" damping="0.001" armature="0.00002"/>
    </default>
  </default>
  <asset>
    <model name="arm" file="arm.xml"/>
  </asset>
  <worldbody>
    <geom name="table" type="plane" size="0.44 0.34 0.1" rgba="0.76 0.66 0.52 1"/>
    <frame pos="-0.22 0.38 0">
      <attach model="arm" body="base" prefix="left/"/>
    </frame>
    <frame pos="0.22 0.38 0">
      <attach model="arm" body="base" prefix="right/"/>
    </frame>
  </worldbody>
</mujoco>
